//! Hugging Face repositories, kept in the cache layout that its own clients use.

mod client;
mod download;
mod login;

use std::{fs, path::PathBuf};

use adk_core::ModelError;
use reqwest::{Url, header::HeaderValue};

pub(crate) use self::download::Download;
use crate::Result;

/// Where a repository is served, and where it is cached.
pub(crate) struct Repository {
    pub name: String,
    pub folder_name: String,
    pub cache: PathBuf,
    pub endpoint: Url,
    pub authorization: Option<HeaderValue>,
    /// Where `hf auth login` keeps its token, if that is to be sent.
    pub token_file: Option<PathBuf>,
    pub offline: bool,
}

impl Repository {
    pub(crate) fn new(
        name: &str,
        cache: PathBuf,
        endpoint: &str,
        token: Option<&str>,
        offline: bool,
    ) -> Result<Self> {
        let is_word = |word: &str| {
            (1..=96).contains(&word.len())
                && !word.starts_with('.')
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        if !name.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name)) {
            return Err(ModelError::Config(format!(
                "{name:?} is not a Hugging Face repository; write it as owner/name"
            )));
        }
        let endpoint =
            Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = endpoint.ok_or_else(|| {
            ModelError::Config("the endpoint (HF_ENDPOINT) is not an http or https URL".into())
        })?;
        let header = |token: &str| {
            adk_http::secret_header(&format!("Bearer {}", token.trim())).ok_or_else(|| {
                ModelError::Config("the access token (HF_TOKEN) holds a control character".into())
            })
        };
        let authorization = token.map(header).transpose()?;
        let folder_name = format!("models--{}", name.replace('/', "--"));
        Ok(Self {
            name: name.into(),
            folder_name,
            cache,
            endpoint,
            authorization,
            token_file: None,
            offline,
        })
    }

    /// Returns the commit that the main branch had when it was last downloaded.
    pub(crate) fn cached_commit(&self) -> Option<String> {
        let commit = fs::read_to_string(self.main_ref()).ok()?;
        is_hex(commit.trim(), 40).then(|| commit.trim().into())
    }

    /// Returns the folder that holds a commit's files under their own names.
    pub(crate) fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder().join("snapshots").join(commit)
    }

    fn folder(&self) -> PathBuf {
        self.cache.join(&self.folder_name)
    }

    fn main_ref(&self) -> PathBuf {
        self.folder().join("refs").join("main")
    }

    fn blob(&self, checksum: &str) -> PathBuf {
        self.folder().join("blobs").join(checksum)
    }

    fn partial_blob(&self, checksum: &str) -> PathBuf {
        self.blob(checksum).with_extension("incomplete")
    }

    fn lock(&self, name: &str) -> PathBuf {
        self.cache.join(".locks").join(&self.folder_name).join(format!("{name}.lock"))
    }

    fn url(&self, revision: &str, file: &str) -> Url {
        let mut url = self.endpoint.clone();
        let base = self.endpoint.path().trim_end_matches('/');
        url.set_path(&format!("{base}/{}/resolve/{revision}/{file}", self.name));
        url
    }
}

/// Commits and checksums become file names, so nothing else may pass for one.
fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
