//! The journal of a session that was given none.

use std::sync::Mutex;

use adk_core::{
    StoreError,
    json::parse_json,
    tool::{Journal, JournalEntry},
};
use adk_internal::lock;
use async_trait::async_trait;
use serde_json::Value;

use super::checkpoint;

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
            let data = parse_json(text).unwrap_or_default();
            JournalEntry::new(covered + 1 + index as u64, "", data)
        });
        Ok(gap.into_iter().chain(entries).take(limit).collect())
    }

    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(lock(&self.0).checkpoint.clone())
    }

    async fn save_checkpoint(&self, bytes: Vec<u8>) -> Result<(), StoreError> {
        let Contents { checkpoint, covered, records } = &mut *lock(&self.0);
        // A checkpoint that is taken during a replay covers only some of the records.
        let position = checkpoint::header(&bytes).map_or(0, |(_, header)| header.position);
        records.drain(..position.saturating_sub(*covered) as usize);
        (*checkpoint, *covered) = (Some(bytes), position.max(*covered));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_checkpoint_drops_only_the_records_that_it_covers() {
        let journal = LocalJournal::default();
        for number in 1..=3 {
            journal.append(number.into()).await.unwrap();
        }
        let header = checkpoint::Header { position: 2, reach: String::new() };
        journal.save_checkpoint(checkpoint::seal(vec![], &header).unwrap()).await.unwrap();
        let third = JournalEntry::new(3, "", 3.into());
        assert_eq!(
            journal.read(0, 9).await.unwrap(),
            [JournalEntry::new(2, "", Value::Null), third]
        );
        assert_eq!(journal.read(2, 9).await.unwrap().len(), 1);
        assert_eq!(journal.append(4.into()).await.unwrap(), 4);
    }
}
