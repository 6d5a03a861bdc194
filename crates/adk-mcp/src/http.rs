//! A server that is reached over streamable HTTP.

use std::{collections::HashMap, error::Error, sync::Arc, time::Duration};

use reqwest::{Client, Url, header::HeaderName};
use rmcp::transport::{
    StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
    streamable_http_client::StreamableHttpClientTransportConfig as Config,
};

use crate::{connection::LARGEST_MESSAGE, redact::Secrets};

/// Enough to follow `/mcp` to `/mcp/`.
const MAX_REDIRECTS: usize = 3;

/// Where a server is, and what to show it.
pub(crate) struct Endpoint {
    url: Url,
    config: Config,
}

impl Endpoint {
    pub(crate) fn new(
        url: &str,
        token: Option<&str>,
        headers: &[(String, String)],
        secrets: &mut Secrets,
    ) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("its URL is not valid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("its URL must start with http:// or https://".into());
        }
        url.password().into_iter().chain(url.query()).for_each(|secret| secrets.add(secret));

        let mut sent = HashMap::new();
        let bearer =
            token.map(|token| ("authorization".into(), format!("Bearer {}", token.trim())));
        for (name, value) in headers.iter().chain(&bearer) {
            value.split_whitespace().last().into_iter().for_each(|secret| secrets.add(secret));
            let invalid = || format!("the header {name:?} has a character that HTTP forbids");
            let value = adk_http::secret_header(value).ok_or_else(invalid)?;
            sent.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }

        // The library would send a call again after a 404. Here nothing is ever sent twice.
        let mut config = Config::with_uri(url.as_str())
            .custom_headers(sent)
            .reinit_on_expired_session(false)
            .max_sse_event_size(LARGEST_MESSAGE)
            .max_json_response_size(LARGEST_MESSAGE);
        // Resuming a broken event stream only reads, but must give up if the server is gone.
        let mut resume = ExponentialBackoff::default();
        resume.max_times = Some(3);
        resume.base_duration = Duration::from_millis(250);
        config.retry_config = Arc::new(resume);
        Ok(Self { url, config })
    }

    /// Returns the part of the URL that cannot hold a secret.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) fn transport(
        &self,
    ) -> Result<StreamableHttpClientTransport<Client>, Box<dyn Error>> {
        // A connection that the server closes just as it is reused would make a call uncertain.
        let client = adk_http::client_for(&self.url)?
            .pool_idle_timeout(Duration::from_secs(1))
            .redirect(adk_http::same_origin_redirects(MAX_REDIRECTS));
        Ok(StreamableHttpClientTransport::with_client(client.build()?, self.config.clone()))
    }
}
