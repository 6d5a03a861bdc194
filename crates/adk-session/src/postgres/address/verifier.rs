//! Checks as much of a server's certificate as `sslmode` asks for.

use std::sync::Arc;

use rustls::{
    CertificateError::NotValidForNameContext,
    DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

#[derive(Debug)]
pub(super) struct Trust {
    pub(super) roots: RootCertStore,
    /// A server with a self-signed certificate is trusted by naming that certificate as the root.
    pub(super) pinned: Vec<CertificateDer<'static>>,
    /// Checks the chain again, against lists of revoked certificates.
    pub(super) revocations: Option<Arc<WebPkiServerVerifier>>,
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// Nothing, if the connection is to be encrypted without authenticating the server.
    pub(super) trust: Option<Trust>,
    pub(super) checks_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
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
        if let Some(Trust { roots, pinned, revocations }) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            if !pinned.iter().any(|known| known[..] == certificate[..]) {
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
                let checked = revocations.as_ref();
                match checked.map(|it| it.verify_server_cert(certificate, chain, name, &[], now)) {
                    // The name is checked last, and only some modes care about it.
                    Some(Err(Error::InvalidCertificate(NotValidForNameContext { .. }))) => {}
                    Some(Err(error)) => return Err(error),
                    Some(Ok(_)) | None => {}
                }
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
