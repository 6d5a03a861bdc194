//! What waits for a session's next writer.

use super::{SessionKey, StoreError};

/// An entry of a session's queue. Unlike a [`Signal`](super::Signal), it outlives any writer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queued {
    /// Its name within the queue, which has no control characters.
    pub id: String,
    /// JSON that only the runner reads.
    pub body: String,
}

impl Queued {
    /// The most entries of one queue.
    pub const LIMIT: usize = 64;

    /// The most bytes of all its bodies together.
    pub const LIMIT_BYTES: usize = 64 << 20;

    /// Makes an entry.
    pub fn new(id: impl Into<String>, body: impl Into<String>) -> Self {
        Self { id: id.into(), body: body.into() }
    }

    /// Tells whether a queue of that many entries and bytes has room for this one.
    pub fn fits(&self, entries: usize, bytes: usize) -> bool {
        entries < Self::LIMIT && bytes.saturating_add(self.body.len()) <= Self::LIMIT_BYTES
    }
}

impl StoreError {
    /// The error of adding to a queue that has no room.
    pub fn queue_full(key: &SessionKey) -> Self {
        let (entries, mebibytes) = (Queued::LIMIT, Queued::LIMIT_BYTES >> 20);
        Self::Invalid(format!(
            "the queue of {key} takes at most {entries} messages and {mebibytes} MiB; wait for its \
             turns, or withdraw a message"
        ))
    }
}

pub(super) fn unsupported() -> StoreError {
    StoreError::Invalid("this store keeps no queues and cannot find due sessions".into())
}
