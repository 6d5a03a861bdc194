//! The hub's HTTP protocol.

use std::{io, time::Duration};

use adk_core::ModelError;
use adk_http::cause;
use reqwest::{
    Method, Response, StatusCode, Url,
    header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderValue, RANGE},
};

use super::{Repository, is_hex, login};
use crate::Result;

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A mirror may fetch a file from its own source before it sends the first byte.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// What the hub says about one file.
pub(super) struct RemoteFile {
    pub name: &'static str,
    pub commit: String,
    /// The SHA-256 of a large file, or the Git object id of a small one.
    pub checksum: String,
    pub size: u64,
}

pub(super) struct Client<'a> {
    repository: &'a Repository,
    http: reqwest::Client,
    /// The token of `hf auth login`. A public repository needs none, so a fault here stops nothing.
    login: io::Result<Option<HeaderValue>>,
}

impl<'a> Client<'a> {
    pub(super) fn new(repository: &'a Repository) -> Result<Self> {
        let http = adk_http::client_for_any_host()
            .map_err(ModelError::Config)?
            .user_agent(adk_http::USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()
            .map_err(|error| {
                ModelError::Config(format!("cannot set up HTTPS: {}", cause(error)))
            })?;
        let login = repository.token_file.as_deref().map_or(Ok(None), login::read);
        Ok(Self { repository, http, login })
    }

    /// Asks for a file's size and checksum. The hub gives those of a large file on its redirect.
    pub(super) async fn describe(&self, revision: &str, name: &'static str) -> Result<RemoteFile> {
        let mut url = self.repository.url(revision, name);
        let (mut commit, mut checksum, mut size) = (None, None, None);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::HEAD, &url, 0, name).await?;
            let header = |name| text(response.headers(), name).map(str::to_owned);
            commit = commit.or(header("x-repo-commit"));
            checksum = checksum.or(header("x-linked-etag"));
            size = size.or(header("x-linked-size"));
            if response.status().is_redirection() && (checksum.is_none() || size.is_none()) {
                url = redirect(&url, &response)?;
                continue;
            }
            let file = || {
                let checksum = checksum.or(header("etag"))?;
                let checksum = checksum.trim_start_matches("W/").trim_matches('"').to_owned();
                let commit = commit.filter(|commit| is_hex(commit, 40))?;
                let size = size.or(header("content-length"))?.parse().ok()?;
                (is_hex(&checksum, 40) || is_hex(&checksum, 64)).then_some(RemoteFile {
                    name,
                    commit,
                    checksum,
                    size,
                })
            };
            return file().ok_or_else(|| {
                ModelError::Protocol(format!(
                    "{} gave no commit, size and checksum for {name}; \
                     check that HF_ENDPOINT names a Hugging Face server",
                    origin(&url)
                ))
            });
        }
        Err(too_many_redirects(name))
    }

    /// Asks for a file from `offset` on. Returns the response and the offset at which it really
    /// starts, which is zero if the server does not resume.
    pub(super) async fn get(&self, file: &RemoteFile, offset: u64) -> Result<(Response, u64)> {
        let mut url = self.repository.url(&file.commit, file.name);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, offset, file.name).await?;
            if response.status().is_redirection() {
                url = redirect(&url, &response)?;
                continue;
            }
            if response.status() != StatusCode::PARTIAL_CONTENT {
                return Ok((response, 0));
            }
            let range = text(response.headers(), "content-range").unwrap_or_default();
            if !range.starts_with(&format!("bytes {offset}-")) {
                let message = format!("{} sent the wrong part of {}", origin(&url), file.name);
                return Err(ModelError::Protocol(message));
            }
            return Ok((response, offset));
        }
        Err(too_many_redirects(file.name))
    }

    async fn send(&self, method: Method, url: &Url, offset: u64, name: &str) -> Result<Response> {
        let is_hub = url.origin() == self.repository.endpoint.origin();
        let given = self.repository.authorization.as_ref().filter(|_| is_hub);
        let saved = self.login.as_ref().ok().and_then(Option::as_ref).filter(|_| is_hub);
        let mut response = self.request(method.clone(), url, offset, given.or(saved)).await?;
        // A login that has expired must not keep anyone from a public repository.
        if saved.is_some() && response.status() == StatusCode::UNAUTHORIZED {
            response = self.request(method, url, offset, None).await?;
        }
        let status = response.status().as_u16();
        let advice = match (status, &self.login, &self.repository.token_file) {
            (..=399, ..) => return Ok(response),
            (401 | 403, Err(why), Some(file)) => &format!(
                "the token in {} cannot be used: {why}; run `hf auth login`, or set HF_TOKEN",
                file.display()
            ),
            (401 | 403, ..) => {
                "check the name, and if the repository is private or gated, run `hf auth login` \
                 or set HF_TOKEN"
            }
            (404, ..) => "check the name, and that the repository has this file",
            _ => "try again later",
        };
        let (origin, repository) = (origin(url), &self.repository.name);
        let message = format!("{origin} answered {status} for {name} of {repository}; {advice}");
        Err(ModelError::status(status, message, None))
    }

    async fn request(
        &self,
        method: Method,
        url: &Url,
        offset: u64,
        token: Option<&HeaderValue>,
    ) -> Result<Response> {
        let mut request =
            self.http.request(method, url.clone()).header(ACCEPT_ENCODING, "identity");
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        if let Some(token) = token {
            request = request.header(AUTHORIZATION, token);
        }
        request.send().await.map_err(|error| {
            ModelError::Connection(format!(
                "cannot reach {} to download {}: {}; \
                 check the network, HTTPS_PROXY and HF_ENDPOINT",
                origin(url),
                self.repository.name,
                cause(error)
            ))
        })
    }
}

fn redirect(from: &Url, response: &Response) -> Result<Url> {
    text(response.headers(), "location")
        .and_then(|location| from.join(location).ok())
        .filter(|to| to.scheme() == "https" || to.scheme() == from.scheme())
        .ok_or_else(|| {
            ModelError::Protocol(format!("{} redirected to an unusable address", origin(from)))
        })
}

fn too_many_redirects(name: &str) -> ModelError {
    ModelError::Protocol(format!(
        "the download of {name} was redirected over {MAX_REDIRECTS} times"
    ))
}

fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

/// Errors name only the origin, because the rest of a URL may hold a password or a signature.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
