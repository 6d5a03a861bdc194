//! The hub's HTTP protocol.

use std::time::Duration;

use adk_core::ModelError;
use adk_http::cause;
use reqwest::{
    Method, Response, StatusCode, Url,
    header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, RANGE},
};

use super::{Repository, is_hex};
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
        Ok(Self { repository, http })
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
        let mut request =
            self.http.request(method, url.clone()).header(ACCEPT_ENCODING, "identity");
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        if let Some(token) = &self.repository.authorization
            && url.origin() == self.repository.endpoint.origin()
        {
            request = request.header(AUTHORIZATION, token);
        }
        let repository = &self.repository.name;
        let response = request.send().await.map_err(|error| {
            ModelError::Connection(format!(
                "cannot reach {} to download {repository}: {}; \
                 check the network, HTTPS_PROXY and HF_ENDPOINT",
                origin(url),
                cause(error)
            ))
        })?;
        let status = response.status().as_u16();
        let advice = match status {
            ..=399 => return Ok(response),
            401 | 403 => "check the name, and set HF_TOKEN if the repository is private or gated",
            404 => "check the name, and that the repository has this file",
            _ => "try again later",
        };
        let origin = origin(url);
        let message = format!("{origin} answered {status} for {name} of {repository}; {advice}");
        Err(ModelError::status(status, message, None))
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
