//! A session's files, as both families of routes read and change them.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, File, StoreError,
    file::{Bytes, SessionFiles},
    store::{Commit, SessionWriter},
};
use axum::{
    extract::{FromRequestParts, Path},
    http::{StatusCode, request::Parts},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{refusal::Refusal, target::Target};

/// The end of a path, which may have slashes.
#[derive(Deserialize)]
pub(crate) struct Name {
    pub(crate) name: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Ok(Path::from_request_parts(parts, state).await?.0)
    }
}

/// Makes a file on another thread, since the digest of a large one takes a while.
pub(crate) async fn make(
    name: String,
    content: Vec<u8>,
    media_type: &str,
) -> Result<File, Refusal> {
    let made = tokio::task::spawn_blocking(|| File::new(name, content)).await;
    let made =
        made.map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))?;
    Ok(made?.with_media_type(media_type))
}

/// Finds a version of a file, or else its latest.
pub(crate) fn find<'a>(
    files: &'a SessionFiles,
    name: &str,
    version: Option<u64>,
) -> Option<&'a File> {
    files.versions(name).iter().rfind(|file| version.is_none() || file.version == version)
}

impl Target {
    pub(crate) async fn files(&self) -> Result<SessionFiles, Refusal> {
        Ok(SessionFiles::read(self.store(), self.key()).await?)
    }

    /// Saves a file, or with none removes the one of this name. Returns the event that says so.
    pub(crate) async fn change_file(
        &self,
        name: &str,
        file: Option<File>,
        metadata: Option<Value>,
    ) -> Result<Arc<Event>, Refusal> {
        let writer = self.store().open(self.key()).await?;
        let changed = self.commit_file(&*writer, name, file, metadata).await;
        writer.close().await;
        Ok(changed?)
    }

    async fn commit_file(
        &self,
        writer: &dyn SessionWriter,
        name: &str,
        file: Option<File>,
        metadata: Option<Value>,
    ) -> Result<Arc<Event>, StoreError> {
        let mut files = SessionFiles::read(self.store(), self.key()).await?;
        files.check(&file)?;
        if let Some(file) = &file {
            file.blob().write(writer, file.content().unwrap_or(&Bytes::new())).await?;
        }
        let mut changes = files.commit([(name.to_owned(), file)]);
        changes.metadata = metadata;
        let event = Arc::new(Event::new(writer.info().events + 1, EventKind::Files(changes)));
        writer.append(std::slice::from_ref(&event), Commit::Synced).await?;
        Ok(event)
    }
}
