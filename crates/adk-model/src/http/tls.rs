//! TLS on ring, without touching the process's default provider.

use std::sync::Arc;

use adk_core::internal::needs_certificates;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::Endpoint;

pub(super) fn config(endpoint: &Endpoint) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let scheme = if endpoint.is_https() { "https" } else { "http" };
    let config = if needs_certificates(scheme, endpoint.host()) {
        config.with_platform_verifier()?
    } else {
        config.with_root_certificates(RootCertStore::empty())
    };
    Ok(config.with_no_client_auth())
}
