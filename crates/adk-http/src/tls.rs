//! TLS on ring. Each client has settings of its own, so the process's default stays the program's.

use std::sync::Arc;

use rustls::{ClientConfig, ConfigBuilder, WantsVerifier, crypto::CryptoProvider};

/// Returns the cryptography that every connection of the kit uses.
pub fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    rustls::crypto::ring::default_provider()
}

/// Starts a client's settings. The caller says whom to trust.
pub fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions()
}

/// Returns settings that trust the system's certificates, or none.
#[cfg(feature = "https")]
pub(crate) fn for_https(needs_certificates: bool) -> Result<ClientConfig, rustls::Error> {
    use rustls_platform_verifier::BuilderVerifierExt;

    let config = if needs_certificates {
        builder()?.with_platform_verifier()?
    } else {
        builder()?.with_root_certificates(rustls::RootCertStore::empty())
    };
    Ok(config.with_no_client_auth())
}
