//! A server that is reached over streamable HTTP.

use std::{collections::HashMap, error::Error, sync::Arc, time::Duration};

use adk_core::internal::{is_loopback, needs_certificates};
use reqwest::{
    Client, StatusCode, Url,
    header::{HeaderName, HeaderValue},
    redirect::{Action, Attempt, Policy},
};
use rmcp::transport::{
    StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
    streamable_http_client::StreamableHttpClientTransportConfig as Config,
};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::{connection::LARGEST_MESSAGE, redact::Secrets};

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
            let mut value = HeaderValue::from_str(value).map_err(|_| invalid())?;
            value.set_sensitive(true);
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
        let mut client = Client::builder()
            .tls_backend_preconfigured(tls(&self.url)?)
            .pool_idle_timeout(Duration::from_secs(1))
            .redirect(Policy::custom(redirect))
            .retry(reqwest::retry::never());
        if is_loopback(self.url.host_str().unwrap_or_default()) {
            client = client.no_proxy();
        }
        Ok(StreamableHttpClientTransport::with_client(client.build()?, self.config.clone()))
    }
}

/// Follows `/mcp` to `/mcp/`, but never takes the headers to another origin.
fn redirect(attempt: Attempt<'_>) -> Action {
    let unhandled = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if unhandled.contains(&attempt.status()) && same_origin && attempt.previous().len() <= 3 {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Makes the client's own TLS settings, which leaves the process's default provider alone.
fn tls(url: &Url) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring builds without CMake, though it is not post-quantum")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions()?;
    Ok(match needs_certificates(url.scheme(), url.host_str().unwrap_or_default()) {
        true => tls.with_platform_verifier()?.with_no_client_auth(),
        false => tls.with_root_certificates(RootCertStore::empty()).with_no_client_auth(),
    })
}
