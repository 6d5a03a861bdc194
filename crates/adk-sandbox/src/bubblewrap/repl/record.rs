//! What the REPL keeps in the session's journal. These forms are part of the stored format.

use std::collections::HashMap;

use adk_core::{
    StoreError,
    file::Blob,
    tool::{Journal, JournalEntry},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Another executor may have written to the same journal, so each record is under this key.
const KEY: &str = "cpython";
const PAGE: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    /// The variables after a snippet: the digest of their snapshot, and the chunks of it that no
    /// earlier record names.
    Saved { root: String, chunks: Vec<Blob> },
    /// The snippet is about to make these calls, each known by a digest of its name and arguments.
    Calls(Vec<String>),
    /// The snippet is about to run, with a mount that it can write to.
    MayWrite,
    /// The snippet was suspended, and no such mount had changed.
    WroteNothing,
}

impl Record {
    pub(super) fn to_json(&self) -> Value {
        json!({KEY: self})
    }

    fn of(entry: &JournalEntry) -> Option<Self> {
        Self::deserialize(entry.data.get(KEY)?).ok()
    }
}

/// The snapshots that the journal had when it was last read.
#[derive(Default)]
pub(super) struct History {
    position: u64,
    /// The latest snapshot.
    pub(super) root: Option<String>,
    pub(super) snapshots: u64,
    pub(super) chunks: HashMap<String, Blob>,
    /// Whether a record after the latest snapshot could not be read.
    pub(super) has_gap: bool,
}

impl History {
    pub(super) async fn catch_up(&mut self, journal: &dyn Journal) -> Result<(), StoreError> {
        read(journal, self.position, |entry| {
            self.position = entry.position;
            match Record::of(entry) {
                Some(Record::Saved { root, chunks }) => {
                    self.chunks.extend(chunks.into_iter().map(|blob| (blob.digest().into(), blob)));
                    (self.root, self.has_gap) = (Some(root), false);
                    self.snapshots += 1;
                }
                Some(_) => {}
                None => self.has_gap = true,
            }
        })
        .await
    }
}

/// What earlier attempts at one call did.
#[derive(Default)]
pub(super) struct Attempts {
    pub(super) calls: Vec<String>,
    /// Whether running the snippet again could repeat something that has no receipt.
    pub(super) may_have_acted: bool,
}

impl Attempts {
    pub(super) async fn of(call: &str, journal: &dyn Journal) -> Result<Self, StoreError> {
        let mut attempts = Self::default();
        read(journal, 0, |entry| match Record::of(entry) {
            _ if entry.call != call => {}
            Some(Record::Calls(calls)) => attempts.calls.extend(calls),
            Some(Record::WroteNothing) => attempts.may_have_acted = false,
            Some(Record::MayWrite | Record::Saved { .. }) | None => attempts.may_have_acted = true,
        })
        .await?;
        Ok(attempts)
    }
}

async fn read(
    journal: &dyn Journal,
    mut after: u64,
    mut visit: impl FnMut(&JournalEntry),
) -> Result<(), StoreError> {
    loop {
        let page = journal.read(after, PAGE).await?;
        page.iter().for_each(&mut visit);
        match page.last() {
            Some(last) if page.len() == PAGE => after = last.position,
            _ => return Ok(()),
        }
    }
}
