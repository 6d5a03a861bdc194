//! TLS on ring, with the meanings that libpq gives to `sslmode` and its companions.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use adk_core::StoreError;
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    client::WebPkiServerVerifier,
    pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, pem::PemObject},
    version::{TLS12, TLS13},
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    files, invalid,
    parameters::Parameters,
    verifier::{Trust, Verifier},
};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Prefer),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

const VERSIONS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];

pub(super) struct Tls<'a> {
    given: &'a Parameters,
    mode: Mode,
}

impl<'a> Tls<'a> {
    pub(super) fn new(given: &'a Parameters) -> Result<Self, StoreError> {
        let usual = match (given.get("sslrootcert"), given.get("requiressl")) {
            (Some("system"), _) => Mode::VerifyFull,
            (_, Some("1")) => Mode::Require,
            _ => Mode::Prefer,
        };
        Ok(Self { given, mode: given.choice("sslmode", &MODES)?.unwrap_or(usual) })
    }

    pub(super) fn negotiation(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, StoreError> {
        let provider = Arc::new(adk_http::tls::provider());
        let verifier = Verifier {
            trust: self.trust()?,
            checks_name: self.mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let config = ClientConfig::builder_with_provider(provider);
        let config = config.with_protocol_versions(&self.versions()?).map_err(invalid)?;
        let config = config.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.identity()? {
            Some((chain, key)) => config.with_client_auth_cert(chain, key).map_err(invalid)?,
            None => config.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = self.given.get("sslsni") != Some("0");
        Ok(MakeRustlsConnect::new(config))
    }

    fn versions(&self) -> Result<Vec<&'static SupportedProtocolVersion>, StoreError> {
        let lowest = self.given.choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or(2);
        let highest = self.given.choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or(3);
        if highest < lowest.max(2) {
            let why = "must be at least TLSv1.2, and no less than the lowest version";
            return Err(self.given.wrong("ssl_max_protocol_version", why));
        }
        let ours = [(2, &TLS12), (3, &TLS13)].into_iter();
        Ok(ours.filter(|(minor, _)| (lowest..=highest).contains(minor)).map(|it| it.1).collect())
    }

    /// Returns the file that a parameter names, or else the one in its usual place.
    fn file(&self, parameter: &str, usual: &str) -> Option<PathBuf> {
        self.given.get(parameter).map(PathBuf::from).or_else(|| files::usual(usual))
    }

    fn identity(
        &self,
    ) -> Result<Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>, StoreError> {
        if self.mode == Mode::Disable || self.given.get("sslcertmode") == Some("disable") {
            return Ok(None);
        }
        match (self.file("sslcert", "postgresql.crt"), self.file("sslkey", "postgresql.key")) {
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| {
                    let why = format!("{key:?} is no key in PEM form without a password: {error}");
                    self.given.wrong("sslkey", &why)
                })?;
                Ok(Some((self.read("sslcert", &certificate)?, key)))
            }
            (None, _) if self.given.get("sslkey").is_none() => Ok(None),
            _ => Err(invalid("give sslcert and sslkey together")),
        }
    }

    fn trust(&self) -> Result<Option<Trust>, StoreError> {
        let roots = match (self.mode, self.given.get("sslrootcert")) {
            // libpq would go on without TLS if the usual file did not fit the server.
            (Mode::Disable, _) | (Mode::Prefer, None) => return Ok(None),
            (_, Some("system")) => None,
            _ => self.file("sslrootcert", "root.crt"),
        };
        let (certificates, pinned) = match (self.mode, roots) {
            (_, Some(path)) => self.read("sslrootcert", &path).map(|all| (all.clone(), all))?,
            (Mode::VerifyFull, None) => {
                (rustls_native_certs::load_native_certs().certs, Vec::new())
            }
            (Mode::Require, None) if self.given.get("sslrootcert").is_none() => return Ok(None),
            // Anyone can get a public certificate for some name.
            (_, None) => {
                return Err(invalid("use sslmode=verify-full, or name a file in sslrootcert"));
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        let revocations = self.revocations(&roots)?;
        Ok(Some(Trust { roots, pinned, revocations }))
    }

    fn revocations(
        &self,
        roots: &RootCertStore,
    ) -> Result<Option<Arc<WebPkiServerVerifier>>, StoreError> {
        let Some(path) = self.file("sslcrl", "root.crl") else { return Ok(None) };
        let lists: Vec<CertificateRevocationListDer<'_>> = self.read("sslcrl", &path)?;
        let provider = Arc::new(adk_http::tls::provider());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.clone().into(), provider);
        let verifier = verifier.with_crls(lists).enforce_revocation_expiration().build();
        verifier
            .map(Some)
            .map_err(|error| self.given.wrong("sslcrl", &format!("{path:?}: {error}")))
    }

    fn read<T: PemObject>(&self, parameter: &str, path: &Path) -> Result<Vec<T>, StoreError> {
        let refuse = |why: &str| self.given.wrong(parameter, &format!("{path:?} {why}"));
        match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(all) if all.is_empty() => Err(refuse("has nothing of that kind in PEM form")),
            all => all.map_err(|error| refuse(&format!("cannot be read: {error}"))),
        }
    }
}
