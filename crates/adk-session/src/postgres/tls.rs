//! TLS on ring, with the meanings that libpq gives to `sslmode` and its companions.

use std::sync::Arc;

use adk_core::StoreError;
use rustls::{
    DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::invalid;

/// The URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
#[derive(Default)]
pub(super) struct Tls {
    pub(super) mode: Option<String>,
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl Tls {
    fn mode(&self) -> &str {
        let default =
            if self.roots.as_deref() == Some("system") { "verify-full" } else { "prefer" };
        self.mode.as_deref().unwrap_or(default)
    }

    pub(super) fn negotiation(&self) -> Result<SslMode, StoreError> {
        match self.mode() {
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
            _ => Err(invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")),
        }
    }

    /// Reads the certificates, so this blocks.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, StoreError> {
        let config = adk_http::tls::builder().map_err(invalid)?;
        let verifier = Verifier {
            trust: self.trust()?,
            checks_name: self.mode() == "verify-full",
            algorithms: config.crypto_provider().signature_verification_algorithms,
        };
        let config = config.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => config.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| invalid(format!("cannot read sslkey {key:?}: {error}")))?;
                config.with_client_auth_cert(read("sslcert", certificate)?, key).map_err(invalid)?
            }
            _ => return Err(invalid("give sslcert and sslkey together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn trust(&self) -> Result<Option<Trust>, StoreError> {
        let (certificates, pinned) = match (self.mode(), self.roots.as_deref()) {
            ("disable", _) | ("allow" | "prefer" | "require", None) => return Ok(None),
            ("verify-full", None | Some("system")) => {
                (rustls_native_certs::load_native_certs().certs, Vec::new())
            }
            // Anyone can get a public certificate for some name.
            (_, None | Some("system")) => {
                return Err(invalid("use sslmode=verify-full, or name a file in sslrootcert"));
            }
            (_, Some(path)) => read("sslrootcert", path).map(|all| (all.clone(), all))?,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        Ok(Some(Trust { roots, pinned }))
    }
}

fn read(parameter: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let refuse = |why: String| invalid(format!("cannot read {parameter} {path:?}: {why}"));
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(all) if all.is_empty() => Err(refuse("it has no certificate in PEM form".into())),
        all => all.map_err(|error| refuse(error.to_string())),
    }
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    /// A server with a self-signed certificate is trusted by naming that certificate as the root.
    pinned: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
struct Verifier {
    /// Nothing, if the connection is to be encrypted without authenticating the server.
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(Trust { roots, pinned }) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            if !pinned.iter().any(|known| known[..] == certificate[..]) {
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
