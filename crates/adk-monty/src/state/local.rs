//! The journal of a session that was given none.

use std::sync::Mutex;

use adk_core::{
    StoreError,
    internal::lock,
    tool::{Journal, JournalEntry},
};
use async_trait::async_trait;
use serde_json::Value;

/// Holds only what a rollback needs: the last checkpoint, and the records after it.
#[derive(Default)]
pub(super) struct LocalJournal(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    checkpoint: Option<Vec<u8>>,
    /// How many records were dropped because the checkpoint covers them.
    covered: u64,
    /// As text, which takes a fraction of the memory.
    records: Vec<String>,
}

#[async_trait]
impl Journal for LocalJournal {
    async fn append(&self, data: Value) -> Result<u64, StoreError> {
        let mut contents = lock(&self.0);
        contents.records.push(serde_json::to_string(&data).unwrap_or_default());
        Ok(contents.covered + contents.records.len() as u64)
    }

    async fn read(&self, after: u64, limit: usize) -> Result<Vec<JournalEntry>, StoreError> {
        let Contents { covered, records, .. } = &*lock(&self.0);
        // A reader that could not use the checkpoint finds a damaged record in place of the gap.
        let gap = (after < *covered).then(|| JournalEntry::new(*covered, "", Value::Null));
        let unread = records.iter().enumerate().skip(after.saturating_sub(*covered) as usize);
        let entries = unread.map(|(index, text)| {
            let data = serde_json::from_str(text).unwrap_or_default();
            JournalEntry::new(covered + 1 + index as u64, "", data)
        });
        Ok(gap.into_iter().chain(entries).take(limit).collect())
    }

    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(lock(&self.0).checkpoint.clone())
    }

    async fn save_checkpoint(&self, bytes: Vec<u8>) -> Result<(), StoreError> {
        let mut contents = lock(&self.0);
        let covered = contents.covered + contents.records.len() as u64;
        *contents = Contents { checkpoint: Some(bytes), covered, records: Vec::new() };
        Ok(())
    }
}
