//! Moves sessions between stores, and brings in those of other programs.

mod blobs;
mod calls;
mod google;
mod lines;
mod place;
mod report;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
    sync::Arc,
};

use adk_core::{Event, SessionKey, SessionStore, State, StoreError};
use tokio::sync::mpsc;

pub use self::report::ImportReport;
use crate::sqlite::Header;

/// Why an export or an import stopped. Each message names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The file cannot be read, or is in no format that can be imported.
    #[error("{0}")]
    Source(String),
    /// The export cannot be written.
    #[error("cannot write the export: {0}")]
    Write(io::Error),
}

/// Writes a whole session as JSON lines: its state, its files and every event, private records
/// included.
///
/// The session may be in use. Exports that are joined end to end import as one file. Writing to
/// `out` blocks the calling task.
pub async fn export(
    store: &dyn SessionStore,
    key: &SessionKey,
    out: impl Write,
) -> Result<(), TransferError> {
    lines::write(store, key, BufWriter::new(out)).await
}

/// Copies the sessions of a file into `store`. The file is an [`export`], or a database of
/// google-adk's `SqliteSessionService`, and is never changed.
///
/// Each session arrives whole or not at all, and nothing in the store is overwritten, so an import
/// may be interrupted and repeated. A session that cannot be imported does not stop the others:
/// check [`ImportReport::is_complete`].
pub async fn import(
    store: &dyn SessionStore,
    path: impl AsRef<Path>,
) -> Result<ImportReport, TransferError> {
    let path = path.as_ref().to_owned();
    let (sender, mut found) = mpsc::channel(1);
    let reading = tokio::task::spawn_blocking(move || {
        let mut send = |item| sender.blocking_send(item).map_err(|_| "it was stopped".to_owned());
        read(&path, &mut send).map_err(|why| format!("cannot import {path:?}: {why}"))
    });
    let mut report = ImportReport::default();
    while let Some(item) = found.recv().await {
        match item {
            Found::Session(session) => place::place(store, session, &mut report).await?,
            Found::Unusable(why) => report.failures.push(why),
            Found::Note(note) => report.notes.push(note),
        }
    }
    reading.await.unwrap_or_else(|error| Err(error.to_string())).map_err(TransferError::Source)?;
    Ok(report)
}

/// What a reader finds in a file.
enum Found {
    Session(Incoming),
    /// Why a session cannot be imported.
    Unusable(String),
    Note(String),
}

/// A session on its way into a store.
struct Incoming {
    key: SessionKey,
    events: Vec<Arc<Event>>,
    /// The state that the session saw, in all stored scopes.
    state: State,
    /// The idempotency keys of its calls, by id.
    keys: BTreeMap<String, String>,
    /// The bytes that its events name.
    blobs: Box<blobs::Spool>,
    /// What a person should know if the session is imported.
    notes: Vec<String>,
}

/// Takes what a reader finds. An error tells the reader to stop.
type Sink<'a> = &'a mut dyn FnMut(Found) -> Result<(), String>;

fn read(path: &Path, sink: Sink<'_>) -> Result<(), String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if metadata.is_dir() {
        return Err("it is a folder".into());
    }
    // A pipe can be read only once, and cannot be a database.
    match (metadata.is_file() && metadata.len() > 0).then(|| Header::peek(path)) {
        Some(Header::Ours { .. }) => {
            Err("it is a session store; export its sessions, and import those files".into())
        }
        Some(Header::Foreign | Header::Unknown) => google::read(path, sink),
        Some(Header::NotADatabase) | None => {
            lines::read(File::open(path).map_err(|error| error.to_string())?, sink)
        }
    }
}
