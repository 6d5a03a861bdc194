//! A server that is reached over HTTP.

mod events;
mod older;
mod sender;
mod streamable;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName},
};
use rmcp::transport::{
    StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
    streamable_http_client::StreamableHttpClientTransportConfig as Config,
};
use tokio::io::DuplexStream;

use self::{sender::Sender, streamable::Streamable};
use crate::{inbox::Inbox, redact::Secrets};

/// Enough to follow `/mcp` to `/mcp/`.
const MAX_REDIRECTS: usize = 3;

/// Where the tokens of a login come from.
#[async_trait]
pub(crate) trait Tokens: Send + Sync {
    /// Returns the token to send, if there is one. With `refused`, it must be another than that.
    async fn token(&self, refused: Option<&str>) -> Result<Option<String>, String>;

    /// Notes what the server asked for when it refused, and returns what the person can do.
    async fn challenged(&self, challenge: Option<&str>) -> String;
}

/// Where a server is, and what to show it.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    headers: HeaderMap,
    pub(crate) tokens: Option<Arc<dyn Tokens>>,
}

impl Endpoint {
    pub(crate) fn new(
        url: &str,
        token: Option<&str>,
        headers: &[(String, String)],
        secrets: &Secrets,
    ) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("its URL is not valid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("its URL must start with http:// or https://".into());
        }
        url.password().into_iter().chain(url.query()).for_each(|secret| secrets.add(secret));

        let mut sent = HeaderMap::new();
        let bearer =
            token.map(|token| ("authorization".into(), format!("Bearer {}", token.trim())));
        for (name, value) in headers.iter().chain(&bearer) {
            value.split_whitespace().last().into_iter().for_each(|secret| secrets.add(secret));
            let invalid = || format!("the header {name:?} has a character that HTTP forbids");
            let value = adk_http::secret_header(value).ok_or_else(invalid)?;
            sent.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        Ok(Self { url, headers: sent, tokens: None })
    }

    #[cfg(feature = "oauth")]
    pub(crate) fn has_authorization(&self) -> bool {
        self.headers.contains_key("authorization")
    }

    /// Returns the part of the URL that cannot hold a secret.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) fn streamable(
        &self,
        inbox: Arc<Inbox>,
    ) -> Result<StreamableHttpClientTransport<Streamable>, String> {
        // The library would send a call again after a 404, which does not show that nothing ran.
        let mut config = Config::with_uri(self.url.as_str()).reinit_on_expired_session(false);
        // Resuming a broken event stream only reads, but must give up if the server is gone.
        let mut resume = ExponentialBackoff::default();
        resume.max_times = Some(3);
        resume.base_duration = Duration::from_millis(250);
        config.retry_config = Arc::new(resume);
        let client = Streamable { sender: self.sender()?, inbox };
        Ok(StreamableHttpClientTransport::with_client(client, config))
    }

    /// Connects by the older transport, HTTP+SSE, and returns the library's end of it.
    pub(crate) async fn older(&self, inbox: Arc<Inbox>) -> Option<DuplexStream> {
        older::connect(self.sender().ok()?, inbox).await
    }

    fn sender(&self) -> Result<Sender, String> {
        // A connection that the server closes just as it is reused would make a call uncertain.
        let client = adk_http::client_for(&self.url)?
            .user_agent(adk_http::USER_AGENT)
            .pool_idle_timeout(Duration::from_secs(1))
            .redirect(adk_http::same_origin_redirects(MAX_REDIRECTS));
        let client = client.build().map_err(adk_http::cause)?;
        Ok(Sender { client, endpoint: Arc::new(self.clone()) })
    }
}
