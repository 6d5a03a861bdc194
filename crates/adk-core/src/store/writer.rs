//! The one writer of a session.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;

use super::{SessionInfo, Signal, StoreError};
use crate::{Event, State, file::Bytes};

/// The right to change one session. Dropping it, or the death of its process, frees the session: at
/// once for the store that opened it, and for others as soon as they can know.
#[async_trait]
pub trait SessionWriter: Send + Sync {
    /// Describes the session as it was when it was opened.
    fn info(&self) -> &SessionInfo;

    /// Returns the state that the session saw when it was opened.
    fn state(&self) -> &State;

    /// Tells whether whoever last wrote the session is sure to have stopped acting for it.
    ///
    /// This is false after a lease was taken over. Its holder may only be frozen, and may yet run a
    /// call that it logged as started, so an effect that is absent now can still happen.
    fn earlier_writers_have_ended(&self) -> bool {
        true
    }

    /// Replaces [`SessionInfo::imported_keys`] for later writers of this session, before an import
    /// appends the events. Returns false if the store does not keep them.
    async fn set_imported_keys(
        &self,
        _keys: &BTreeMap<String, String>,
    ) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Appends events and writes their [state](Event::state), all or nothing. There may be none.
    ///
    /// An event that fails [`Event::check`] gets that error, and one whose `seq` is not the next gets
    /// [`StoreError::gap`]. Nothing is stored then, and the writer can go on. After any other error,
    /// the events may or may not be stored. An unreadable event is stored like any other.
    ///
    /// Each key of the state goes to its [scope](crate::Scope), and replaces the whole value; `null`
    /// is a value. Sessions that write shared keys at the same time all succeed, one whole append
    /// after another.
    ///
    /// The session's `events` and `updated_ms` become the `seq` and the `time_ms` of the last event.
    /// A store that finds due sessions also [applies](super::Outline::apply) the events to its `outline`.
    async fn append(&self, events: &[Arc<Event>], commit: Commit) -> Result<(), StoreError>;

    /// Reads a checkpoint: named bytes that are only ever a cache of the log. It belongs to this
    /// session and outlives its writer. An empty one is not the same as none.
    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError>;

    /// Replaces a checkpoint.
    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError>;

    /// Stores chunk number `index` of the bytes with this digest, until the session is deleted. It
    /// replaces any that is there, and must survive whatever a later append survives.
    ///
    /// In a store without chunks, an attached picture becomes a part of its message, and attaching
    /// any other file is an error.
    async fn put_chunk(&self, _digest: &str, _index: u32, _bytes: Bytes) -> Result<(), StoreError> {
        Err(StoreError::keeps_no_files())
    }

    /// Tells whether this session has the chunk, so that it need not be stored again.
    async fn has_chunk(&self, _digest: &str, _index: u32) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Waits for the next signal in the inbox. Each comes once, and those that were posted through
    /// one store come in their order. Dropping the future loses none.
    async fn receive(&self) -> Signal;

    /// Frees the session, and waits until every process can see that. After a mere drop, a store
    /// across a network needs a round trip more before other processes can open the session.
    async fn close(self: Box<Self>) {}
}

/// What an append must survive. A store must honour every case, so none will be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The death of the process.
    Written,
    /// The loss of power too. Unless it is empty, such an append covers every earlier one as well.
    Synced,
}
