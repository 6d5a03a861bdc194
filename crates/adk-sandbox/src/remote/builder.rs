//! The settings of a remote executor.

use std::{fmt, sync::Arc, time::Duration};

use adk_core::code::{ExecutionError, ExecutionLanguage};
use adk_http::Secrets;
use reqwest::{
    Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};

use super::client::{RemoteExecutor, cause};
use crate::admission;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Configures a [`RemoteExecutor`].
#[derive(Clone)]
#[must_use]
pub struct RemoteExecutorBuilder {
    url: String,
    token: Option<String>,
    pub(super) languages: Vec<ExecutionLanguage>,
    pub(super) outside_effects: bool,
    pub(super) overhead: Duration,
    pub(super) reply_bytes: usize,
}

impl RemoteExecutorBuilder {
    pub(super) fn new(url: String) -> Self {
        Self {
            url,
            token: None,
            languages: vec![ExecutionLanguage::Python],
            outside_effects: true,
            overhead: Duration::from_secs(15),
            reply_bytes: 32 << 20,
        }
    }

    /// Sends this token with every request.
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into().trim().into()).filter(|token: &String| !token.is_empty());
        self
    }

    /// Names the languages that the service runs. The default is `python`.
    pub fn languages(
        mut self,
        all: impl IntoIterator<Item = impl Into<ExecutionLanguage>>,
    ) -> Self {
        self.languages = all.into_iter().map(Into::into).collect();
        self
    }

    /// Says whether code can change anything beyond its sandbox. The default is `true`, under which
    /// a lost reply leaves the call uncertain.
    pub fn outside_effects(mut self, possible: bool) -> Self {
        self.outside_effects = possible;
        self
    }

    /// Sets how long to wait for a reply beyond the code's own time limit. The default is 15 seconds.
    pub fn overhead(mut self, time: Duration) -> Self {
        self.overhead = time;
        self
    }

    /// Limits the size of a reply. The default is 32 MiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.reply_bytes = bytes;
        self
    }

    /// Checks the settings. The service is not contacted.
    pub fn build(self) -> Result<RemoteExecutor, ExecutionError> {
        let invalid = |problem: &str| ExecutionError::Invalid(format!("the sandbox's {problem}"));
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid("URL must be a valid http:// or https:// one"))?;
        if self.languages.is_empty() {
            return Err(invalid("list of languages is empty"));
        }
        if self.overhead > admission::LONGEST_WAIT {
            return Err(invalid("overhead must be at most 24 hours"));
        }
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let mut secrets = Secrets::default();
        if let Some(token) = &self.token {
            let value = adk_http::secret_header(&format!("Bearer {token}"));
            let value = value.ok_or_else(|| invalid("token has a character that HTTP forbids"))?;
            headers.insert(AUTHORIZATION, value);
            secrets.add(token);
        }

        // A new connection for each request keeps "it was never sent" apart from "it was lost".
        let client = adk_http::client_for(&url)
            .map_err(ExecutionError::Unavailable)?
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(0);
        let client = client.build().map_err(|error| ExecutionError::Unavailable(cause(error)))?;
        Ok(RemoteExecutor { client, url, secrets, settings: Arc::new(self) })
    }
}

impl fmt::Debug for RemoteExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteExecutorBuilder")
            .field("languages", &self.languages)
            .finish_non_exhaustive()
    }
}
