//! A tool's private records in the session's log.

use std::sync::{Arc, Mutex};

use adk_internal::lock;
use async_trait::async_trait;
use serde_json::Value;

use crate::{
    StoreError,
    file::{Blob, Bytes, Files},
};

/// One tool's private records in one conversation, across calls, turns and processes. The model
/// never sees them.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Appends a record and returns its position. Positions start above 0 and rise, with gaps.
    ///
    /// Once this returns, the record survives the death of the process.
    async fn append(&self, data: Value) -> Result<u64, StoreError>;

    /// Returns the first `limit` records whose position is above `after`, oldest first.
    async fn read(&self, after: u64, limit: usize) -> Result<Vec<JournalEntry>, StoreError>;

    /// Returns the bytes last saved as the checkpoint. It is a cache: it may be gone or damaged.
    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError>;

    /// Replaces the checkpoint.
    async fn save_checkpoint(&self, bytes: Vec<u8>) -> Result<(), StoreError>;

    /// Stores bytes that are too many for a record, unless the session has them already. Name the
    /// blob with [`append_with`](Self::append_with), or copies of the session will lack it.
    async fn put(&self, _bytes: Bytes) -> Result<Blob, StoreError> {
        Err(StoreError::keeps_no_files())
    }

    /// Reads bytes that the session has stored.
    async fn get(&self, _blob: &Blob) -> Result<Bytes, StoreError> {
        Err(StoreError::keeps_no_files())
    }

    /// Appends a record that needs these stored bytes, so that exports and forks carry them.
    async fn append_with(&self, data: Value, _blobs: Vec<Blob>) -> Result<u64, StoreError> {
        self.append(data).await
    }

    /// Appends a record together with the call's receipt and its files, or not at all if those are
    /// undone. Outside a run, it is appended at once.
    async fn append_with_receipt(&self, data: Value, blobs: Vec<Blob>) -> Result<(), StoreError> {
        self.append_with(data, blobs).await.map(drop)
    }
}

/// One record of a [`Journal`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JournalEntry {
    /// The record's position.
    pub position: u64,
    /// The id of the call that wrote it.
    pub call: String,
    /// What the tool wrote.
    pub data: Value,
}

impl JournalEntry {
    /// Makes an entry.
    pub fn new(position: u64, call: impl Into<String>, data: Value) -> Self {
        Self { position, call: call.into(), data }
    }
}

/// A [`Journal`] for use outside a run. Clones share the records.
#[derive(Clone, Debug, Default)]
pub struct MemoryJournal {
    call: String,
    entries: Arc<Mutex<Vec<JournalEntry>>>,
    checkpoint: Arc<Mutex<Option<Vec<u8>>>>,
    files: Files,
}

impl MemoryJournal {
    /// Makes an empty journal.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the same journal, writing in the name of another call.
    pub fn for_call(&self, call: impl Into<String>) -> Self {
        Self { call: call.into(), ..self.clone() }
    }

    /// Returns the files of the journal's conversation.
    pub fn files(&self) -> &Files {
        &self.files
    }
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn append(&self, data: Value) -> Result<u64, StoreError> {
        let mut entries = lock(&self.entries);
        let position = entries.len() as u64 + 1;
        entries.push(JournalEntry::new(position, &*self.call, data));
        Ok(position)
    }

    async fn read(&self, after: u64, limit: usize) -> Result<Vec<JournalEntry>, StoreError> {
        Ok(lock(&self.entries).iter().skip(after as usize).take(limit).cloned().collect())
    }

    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(lock(&self.checkpoint).clone())
    }

    async fn save_checkpoint(&self, bytes: Vec<u8>) -> Result<(), StoreError> {
        *lock(&self.checkpoint) = Some(bytes);
        Ok(())
    }

    async fn put(&self, bytes: Bytes) -> Result<Blob, StoreError> {
        self.files.put_blob(bytes).await
    }

    async fn get(&self, blob: &Blob) -> Result<Bytes, StoreError> {
        self.files.read_blob(blob).await
    }
}
