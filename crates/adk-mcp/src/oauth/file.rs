//! The private file that has one server's tokens.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use adk_core::json::digest;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Saved {
    /// The library's record of the client's id, the tokens and their issuer.
    pub(super) credentials: Value,
    /// The secret that came with a registration.
    pub(super) client_secret: Option<String>,
    /// What the server said when it last refused, which names its issuer and the scopes it wants.
    pub(super) challenge: Option<String>,
}

pub(super) struct TokenFile {
    folder: PathBuf,
    path: PathBuf,
}

impl TokenFile {
    /// The name follows from the URL, so a token is never shown to another server.
    pub(super) fn new(folder: &Path, url: &Url) -> Self {
        let name = format!("{}.json", &digest(url.as_str(), &Value::Null)[..32]);
        Self { folder: folder.into(), path: folder.join(name) }
    }

    /// A file that is damaged counts as empty, so that a new login replaces it.
    pub(super) fn load(&self) -> Result<Saved, String> {
        match fs::read(&self.path) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Saved::default()),
            Err(error) => Err(format!("cannot read {:?}: {error}", self.path)),
        }
    }

    /// Replaces the file in one step. Call it while holding the [lock](Self::lock).
    pub(super) fn save(&self, saved: &Saved) -> Result<(), String> {
        let write = || -> io::Result<()> {
            // Such a file is made for its owner alone.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(saved)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            Ok(())
        };
        write().map_err(|error| format!("cannot write {:?}: {error}", self.path))
    }

    /// Tells whether there was a file.
    pub(super) fn remove(&self) -> Result<bool, String> {
        match fs::remove_file(&self.path) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(format!("cannot remove {:?}: {error}", self.path)),
        }
    }

    /// Keeps other processes out until the result is dropped. A refresh token may work only once.
    pub(super) async fn lock(&self) -> Result<File, String> {
        let failed = |error: io::Error| format!("cannot use {:?}: {error}", self.folder);
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder).map_err(failed)?;
        let file = File::create(self.path.with_extension("lock")).map_err(failed)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(fs::TryLockError::Error(error)) => return Err(failed(error)),
                Err(fs::TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(25)).await
                }
            }
        }
    }
}
