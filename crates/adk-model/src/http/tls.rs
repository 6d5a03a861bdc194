//! TLS on ring, without touching the process's default provider.

use std::sync::Arc;

use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::Endpoint;

/// Reading the system's certificates takes longer than the rest of a program's start, so a route
/// that will never shake hands gets none.
pub(super) fn config(endpoint: &Endpoint) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = if endpoint.is_https() || (!endpoint.is_loopback() && proxy_is_https()) {
        config.with_platform_verifier()?
    } else {
        config.with_root_certificates(RootCertStore::empty())
    };
    Ok(config.with_no_client_auth())
}

fn proxy_is_https() -> bool {
    let names = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    names.iter().any(|name| std::env::var(name).is_ok_and(|url| url.starts_with("https:")))
}
