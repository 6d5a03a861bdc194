//! The HTTP client of one route.

use std::{sync::OnceLock, time::Duration};

use adk_core::ModelError;
use adk_http::{Secrets, secret_header};
use reqwest::{
    Client, Response, Url,
    header::{
        ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, SERVER,
    },
};
use serde_json::Value;

use super::{Endpoint, Reader, reader::Interruption};

/// The most bytes of an answer that is not a stream, such as a list of tokens.
const MAX_ANSWER: usize = 32 << 20;
const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    pub(crate) connect: Duration,
    pub(crate) idle: Duration,
}

/// What goes with every request.
pub(crate) struct Headers<'a> {
    pub(crate) key: &'a str,
    /// The header that carries the key, unless it is a bearer token.
    pub(crate) key_header: Option<&'static str>,
    /// The user's own, which are secrets.
    pub(crate) custom: &'a [(String, String)],
    /// The protocol's own.
    pub(crate) fixed: &'static [(&'static str, &'static str)],
}

pub(crate) struct Transport {
    pub(crate) endpoint: Endpoint,
    pub(super) timeouts: Timeouts,
    pub(super) secrets: Secrets,
    pub(super) has_credentials: bool,
    headers: HeaderMap,
    client: Client,
    /// It takes over once the server is known to close connections without warning.
    unpooled: OnceLock<Client>,
}

impl Transport {
    pub(crate) fn new(
        endpoint: Endpoint,
        Headers { key, key_header, custom, fixed }: Headers<'_>,
        timeouts: Timeouts,
    ) -> Result<Self, String> {
        // A year is for ever, and adding it to the clock cannot overflow.
        let year = Duration::from_secs(365 * 24 * 3600);
        let timeouts =
            Timeouts { connect: timeouts.connect.min(year), idle: timeouts.idle.min(year) };
        let client = client(&endpoint, timeouts, true)?;
        let mut headers = HeaderMap::new();
        if let Some((user, password)) = &endpoint.login {
            let request = client.get(endpoint.api("")).basic_auth(user, Some(password)).build();
            headers.extend(request.map(|request| request.headers().clone()).unwrap_or_default());
        }
        if !key.is_empty() {
            let (name, value) = match key_header {
                Some(name) => (HeaderName::from_static(name), key.into()),
                None => (AUTHORIZATION, format!("Bearer {key}")),
            };
            let fault = "the API key has a character that a header cannot carry; copy it again";
            headers.insert(name, secret_header(&value).filter(|_| key.is_ascii()).ok_or(fault)?);
        }
        for (name, value) in custom {
            // A name that is not valid may be a whole header, secret and all.
            let name = HeaderName::try_from(name)
                .map_err(|_| "a header's name is not valid; use letters, digits and hyphens")?;
            let fault = format!("the header {name} has a control character; remove it");
            headers.insert(name, secret_header(value.trim()).ok_or(fault)?);
        }
        let has_credentials = !headers.is_empty();
        let values = headers.values().filter_map(|value| value.to_str().ok());
        let tokens = values.map(|value| {
            let token = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic "));
            token.unwrap_or(value).to_owned()
        });
        let mut secrets = Secrets::default();
        tokens.chain(endpoint.secrets()).for_each(|secret| secrets.add(&secret));
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        // A compressor holds deltas back until it has enough of them.
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        for (name, value) in fixed {
            headers.entry(*name).or_insert(HeaderValue::from_static(value));
        }
        Ok(Self {
            endpoint,
            timeouts,
            secrets,
            has_credentials,
            headers,
            client,
            unpooled: OnceLock::new(),
        })
    }

    /// Posts `body`, or gets `url` if there is none, and waits for the headers.
    pub(crate) async fn send(&self, url: Url, body: Option<Vec<u8>>) -> Result<Reader, ModelError> {
        let client = self.unpooled.get().unwrap_or(&self.client);
        let request = match body {
            Some(body) => client.post(url).body(body),
            None => client.get(url),
        };
        let sent = request.headers(self.headers.clone()).send();
        match tokio::time::timeout(self.timeouts.idle, sent).await {
            Ok(Ok(response)) => {
                self.learn(&response);
                Ok(Reader::new(response, self.timeouts.idle))
            }
            Ok(Err(error)) => Err(self.unanswered(error)),
            Err(_) => Err(self.interrupted(Interruption::Idle)),
        }
    }

    /// llama-server promises to keep a connection alive, and closes it just after a stream's last
    /// byte. A request that was quick enough to take that connection would fail.
    fn learn(&self, response: &Response) {
        if response.headers().get(SERVER).is_some_and(|server| server == "llama.cpp")
            && response.content_length().is_none()
            && self.unpooled.get().is_none()
            && let Ok(client) = client(&self.endpoint, self.timeouts, false)
        {
            let _ = self.unpooled.set(client);
        }
    }

    /// Returns the JSON of a successful answer, or null if it is something else.
    pub(crate) async fn json(&self, url: Url, body: Option<Vec<u8>>) -> Result<Value, ModelError> {
        let reader = self.send(url, body).await?;
        if !reader.is_success() {
            return Err(self.explain(&reader.rejection().await, None));
        }
        self.read_json(reader).await
    }

    pub(crate) async fn read_json(&self, mut reader: Reader) -> Result<Value, ModelError> {
        let mut body = Vec::new();
        reader.collect(&mut body, MAX_ANSWER).await.map_err(|error| self.interrupted(error))?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }
}

fn client(endpoint: &Endpoint, timeouts: Timeouts, pooled: bool) -> Result<Client, String> {
    let client = adk_http::client_for(&endpoint.api(""))?
        .user_agent(adk_http::USER_AGENT)
        .connect_timeout(timeouts.connect)
        // Servers that people run themselves close idle connections after five seconds. A request
        // that raced with the close would fail, and routes do not retry.
        .pool_idle_timeout(Duration::from_secs(if endpoint.is_https() { 30 } else { 4 }))
        .pool_max_idle_per_host(if pooled { usize::MAX } else { 0 })
        .redirect(adk_http::same_origin_redirects(MAX_REDIRECTS));
    #[cfg(feature = "gzip")]
    let client = client.gzip(true);
    client.build().map_err(|error| format!("cannot make an HTTP client: {}", error.without_url()))
}
