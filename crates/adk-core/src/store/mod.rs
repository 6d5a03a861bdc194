//! The seam between the loop and the place where sessions are kept.

mod error;
mod key;
mod memory;
mod outline;
mod page;
mod query;
mod queue;
mod search;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use self::outline::{listed_json, listed_summary};
pub use self::{
    error::StoreError,
    key::{SessionFilter, SessionInfo, SessionKey},
    memory::MemoryStore,
    outline::Outline,
    page::{Page, PageRequest},
    query::{Query, Select},
    queue::Queued,
    search::{Hit, Search},
};
use crate::{
    Event, State,
    event::{Allowance, Decision},
    file::{Bytes, keeps_no_files},
};

/// Keeps sessions. Anyone may read one; only its one [`SessionWriter`] may change it.
#[async_trait]
pub trait SessionStore: Send + Sync {
    /// Becomes the session's one writer, making the session if it is new.
    ///
    /// This fails at once with [`StoreError::Conflict`] while another writer lives. If any event
    /// of the session is unreadable, it fails as [`Event::check_readable`] does.
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError>;

    /// Reads events, unreadable ones too. A session that does not exist is [`StoreError::NotFound`].
    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError>;

    /// Reads the state that the session sees, in all stored scopes. A session that does not exist
    /// yet sees its user's and its app's.
    async fn state(&self, key: &SessionKey) -> Result<State, StoreError>;

    /// Lists sessions, most recently changed first.
    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError>;

    /// Removes a whole session, or fails with [`StoreError::Conflict`] if it has a writer. The
    /// state of its user and its app stays.
    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError>;

    /// Puts a signal in the inbox of the session's writer, or fails with [`StoreError::Idle`] if
    /// it has none. What a writer has not received when it ends is discarded.
    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError>;

    /// Reads what [`SessionWriter::put_chunk`] stored, if it did. [`Blob`](crate::file::Blob) puts
    /// the chunks together.
    async fn chunk(
        &self,
        _key: &SessionKey,
        _digest: &str,
        _index: u32,
    ) -> Result<Option<Bytes>, StoreError> {
        Ok(None)
    }

    /// Finds what users and the assistant said, best first. A message that was copied from one of a
    /// user's sessions to another is found once.
    ///
    /// The default reads every session that the filter lets through. The kit's stores keep an index.
    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError> {
        crate::index::search_by_reading(self, search).await
    }

    /// Lists one page of sessions. The default lists all, and picks from them.
    async fn page(&self, request: &PageRequest) -> Result<Page, StoreError> {
        page::by_listing(self, request).await
    }

    /// Deletes those of the listed sessions that have no writer, no new event and nothing queued,
    /// and returns their keys. The default looks first and deletes then, in two steps.
    async fn delete_unchanged(
        &self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, StoreError> {
        let mut deleted = Vec::new();
        for listed in sessions {
            let now = self.list(&SessionFilter::only(&listed.key)).await?;
            if now.iter().any(|now| (&now.uid, now.events) == (&listed.uid, listed.events)) {
                match self.delete(&listed.key).await {
                    Ok(()) => deleted.push(listed.key.clone()),
                    Err(StoreError::Conflict(_) | StoreError::NotFound(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(deleted)
    }

    /// Returns up to `limit` of an app's sessions that are due at `now_ms` and have no writer. Those
    /// that have been [due](Outline::due_ms) longest come first. A session is due as well while
    /// something is queued that it does not [hold back](Outline::holds_queue).
    ///
    /// For some seconds, or until its log or its queue grows, no other call returns such a session.
    /// The caller still has to open it. The default is [`StoreError::Invalid`].
    async fn claim_due(
        &self,
        _app: &str,
        _now_ms: u64,
        _limit: usize,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        Err(queue::unsupported())
    }

    /// Adds an entry to the end of a session's queue, so that it survives the loss of power. If the
    /// queue has its id already, nothing changes. The default is [`StoreError::Invalid`].
    async fn enqueue(&self, _key: &SessionKey, _entry: Queued) -> Result<(), StoreError> {
        Err(queue::unsupported())
    }

    /// Reads a session's queue, oldest first.
    async fn queued(&self, _key: &SessionKey) -> Result<Vec<Queued>, StoreError> {
        Ok(Vec::new())
    }

    /// Removes an entry from a session's queue, if it is there.
    async fn dequeue(&self, _key: &SessionKey, _id: &str) -> Result<(), StoreError> {
        Ok(())
    }

    /// Checks that the store can take turns now, and changes nothing. The default tries a read.
    async fn ping(&self) -> Result<(), StoreError> {
        match self.read(&SessionKey::new("-", "-", "-"), Query::public().limit(0)).await {
            Ok(_) | Err(StoreError::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// The right to change one session. Dropping it, or the death of its process, frees the session.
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

    /// Replaces [`SessionInfo::imported_keys`] for later writers, before an import appends the
    /// events. Returns false if the store does not keep them.
    async fn set_imported_keys(
        &self,
        _keys: &BTreeMap<String, String>,
    ) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Appends events and writes their state, all or nothing. The first must continue the log
    /// where it ends. After an error, the events may or may not be stored.
    async fn append(&self, events: &[Arc<Event>], commit: Commit) -> Result<(), StoreError>;

    /// Reads a checkpoint: named bytes that are only ever a cache of the log.
    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError>;

    /// Replaces a checkpoint.
    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError>;

    /// Stores chunk number `index` of the bytes with this digest, until the session is deleted. It
    /// replaces any that is there, and must survive whatever a later append survives.
    async fn put_chunk(&self, _digest: &str, _index: u32, _bytes: Bytes) -> Result<(), StoreError> {
        Err(keeps_no_files())
    }

    /// Tells whether the session has this chunk. False is always safe: it is then stored again.
    async fn has_chunk(&self, _digest: &str, _index: u32) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Waits for the next signal in the inbox. Dropping the future loses none.
    async fn receive(&self) -> Signal;

    /// Frees the session, and waits until every process can see that. After a mere drop, a store
    /// across a network needs a round trip more before other processes can open the session.
    async fn close(self: Box<Self>) {}
}

#[async_trait]
impl<S: SessionStore + ?Sized> SessionStore for Arc<S> {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        (**self).open(key).await
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        (**self).read(key, query).await
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        (**self).state(key).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        (**self).list(filter).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        (**self).delete(key).await
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        (**self).post(key, signal).await
    }

    async fn chunk(
        &self,
        key: &SessionKey,
        digest: &str,
        index: u32,
    ) -> Result<Option<Bytes>, StoreError> {
        (**self).chunk(key, digest, index).await
    }

    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError> {
        (**self).search(search).await
    }

    async fn page(&self, request: &PageRequest) -> Result<Page, StoreError> {
        (**self).page(request).await
    }

    async fn delete_unchanged(
        &self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, StoreError> {
        (**self).delete_unchanged(sessions).await
    }

    async fn claim_due(
        &self,
        app: &str,
        now_ms: u64,
        limit: usize,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        (**self).claim_due(app, now_ms, limit).await
    }

    async fn enqueue(&self, key: &SessionKey, entry: Queued) -> Result<(), StoreError> {
        (**self).enqueue(key, entry).await
    }

    async fn queued(&self, key: &SessionKey) -> Result<Vec<Queued>, StoreError> {
        (**self).queued(key).await
    }

    async fn dequeue(&self, key: &SessionKey, id: &str) -> Result<(), StoreError> {
        (**self).dequeue(key, id).await
    }

    async fn ping(&self) -> Result<(), StoreError> {
        (**self).ping().await
    }
}

/// What an append must survive. A store must honour every case, so none will be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The death of the process.
    Written,
    /// The loss of power too. Unless it is empty, such an append covers every earlier one as well.
    Synced,
}

/// A message from anyone to the writer of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Signal {
    /// Add a clarification to the running turn.
    Steer(String),
    /// Drop unfinished inference, let running tools finish, and end the run.
    Cancel,
    /// Interrupt running tools too.
    Stop,
    /// Approve, deny or answer a call that waits.
    Decide(Decision),
    /// Give a standing approval, or withdraw it.
    Allow(Allowance),
}

impl Signal {
    /// The most signals that wait in one inbox. One more is [`StoreError::Invalid`]. As many again
    /// may be on their way from other processes.
    pub const INBOX_LIMIT: usize = 64;
}
