//! The seam between the loop and the place where sessions are kept.

mod error;
mod key;
mod listing;
mod memory;
mod outline;
mod page;
mod query;
mod queue;
mod search;
mod signal;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;

#[doc(hidden)]
pub use self::listing::listed_json;
pub use self::{
    error::StoreError,
    key::{SessionFilter, SessionInfo, SessionKey},
    listing::listed_summary,
    memory::MemoryStore,
    outline::Outline,
    page::{Page, PageRequest},
    query::{Query, Select},
    queue::Queued,
    search::{Hit, Search},
    signal::Signal,
    writer::{Commit, SessionWriter},
};
use crate::{Event, State, file::Bytes, pointers::for_pointers};

/// Keeps sessions. Anyone may read one; only its one [`SessionWriter`] may change it.
///
/// # Writing a store
///
/// `adk_testing::store_contract!` checks the rules of this trait and of its writer. These hold for
/// all methods:
///
/// - What a call has done is seen at once by every handle on the same database, in any process.
/// - Names, state keys, values, topics and signals are any text, and come back as they were given.
///   Only a session's name is [limited](SessionKey::check): the others may have NUL or be many
///   kilobytes long. Names match exactly, and sort by their bytes.
/// - Only [`open`](Self::open) makes a session. A name that could not be a session's is simply not
///   found, and as a filter it matches nothing.
/// - An event may have tens of megabytes. Store it as [`Event::to_json`] and read it with
///   [`Event::from_stored`], which keep its numbers, the order of its keys and all that this version
///   does not know. State values must come back exactly too, whatever keys they have.
///
/// Every method with a default may be left as it is. The store then lacks three abilities:
///
/// | Ability | Methods |
/// |---|---|
/// | Files | [`chunk`](Self::chunk), [`put_chunk`](SessionWriter::put_chunk), [`has_chunk`](SessionWriter::has_chunk) |
/// | Due sessions, for workers and queued messages | [`claim_due`](Self::claim_due), [`enqueue`](Self::enqueue), [`queued`](Self::queued), [`dequeue`](Self::dequeue) |
/// | Imported calls keep their idempotency keys | [`set_imported_keys`](SessionWriter::set_imported_keys) |
#[async_trait]
pub trait SessionStore: Send + Sync {
    /// Becomes the session's one writer. A new session starts as [`SessionInfo::new`], and exists
    /// from now on, even without events. A key that fails [`SessionKey::check`] gets that error.
    ///
    /// While another writer lives, this fails at once with [`StoreError::Conflict`] and changes
    /// nothing. Of several that race, exactly one wins. If any event of the session is unreadable,
    /// it fails as [`Event::check_readable`] does. If it fails or its future is dropped, it leaves the
    /// session free.
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError>;

    /// Reads events, unreadable ones too. A session that does not exist is [`StoreError::NotFound`],
    /// whatever the limit.
    ///
    /// [`Select::Public`] leaves out those that are [private](Event::is_private), and
    /// [`Select::Topic`] goes by [`Event::topic`]. `after` applies in either order, and `limit` counts
    /// what is returned. Both may be 0 or the largest number of their type.
    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError>;

    /// Reads the state that the session sees, in all stored [scopes](crate::Scope), with each key's
    /// prefix. A session that does not exist yet sees its user's and its app's.
    async fn state(&self, key: &SessionKey) -> Result<State, StoreError>;

    /// Lists the sessions that the filter [lets through](SessionFilter::matches), most recently
    /// changed first, and then by key.
    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError>;

    /// Removes a session with its own state, checkpoints, chunks and queue, even if it is unreadable.
    /// The state of its user and its app stays. One that is made again gets another `uid`.
    ///
    /// It fails with [`StoreError::Conflict`] if the session has a writer, and with
    /// [`StoreError::NotFound`] if it does not exist.
    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError>;

    /// Puts a signal in the inbox of the session's writer. What a writer has not received when it
    /// ends is discarded.
    ///
    /// It fails with [`StoreError::NotFound`] if the session does not exist, with
    /// [`StoreError::Idle`] if it has no writer, and with [`StoreError::inbox_full`] at
    /// [`Signal::INBOX_LIMIT`].
    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError>;

    /// Reads what [`SessionWriter::put_chunk`] stored in this session, if it did. A session that does
    /// not exist is [`StoreError::NotFound`]. [`Blob`](crate::file::Blob) puts the chunks together.
    async fn chunk(
        &self,
        _key: &SessionKey,
        _digest: &str,
        _index: u32,
    ) -> Result<Option<Bytes>, StoreError> {
        Ok(None)
    }

    /// Finds what users and the assistant said, best first, as soon as it is stored and until its
    /// session is deleted. Each hit is [one message](Hit::new), with a score above 0.
    ///
    /// Inputs, clarifications and replies count, unless they were withheld or rejected, or belong to
    /// a branch. A search keeps to its [filter, limit and skip](Search), and no query is an error.
    ///
    /// The default reads every session that the filter lets through, and ranks as the kit's stores
    /// do with their index:
    ///
    /// - By BM25 over the stems of words in any script, and of attachments' names. Case, accents and
    ///   stop words make no difference, and neither do sessions outside the filter.
    /// - A message is also found by the words of the one next to it, and a long one by its best passage.
    /// - A message that was copied to other sessions of its user is found once, in the earliest.
    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError> {
        crate::index::search_by_reading(self, search).await
    }

    /// Tells whether the session is known to have a writer, in any process. Asking keeps no writer
    /// out. The default knows of none.
    async fn has_writer(&self, _key: &SessionKey) -> Result<bool, StoreError> {
        Ok(false)
    }

    /// Lists one page of sessions. The pages of a filter add up to its [listing](Self::list), and
    /// `containing` is plain text. The default lists all, and picks from them.
    async fn page(&self, request: &PageRequest) -> Result<Page, StoreError> {
        page::by_listing(self, request).await
    }

    /// Deletes those of the listed sessions that have the same `uid` and number of events, no writer
    /// and nothing queued, and returns their keys. One that is gone is passed over. The default looks
    /// first and deletes then, in two steps.
    async fn delete_unchanged(
        &self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, StoreError> {
        let mut deleted = Vec::new();
        for listed in sessions {
            let now = self.list(&SessionFilter::only(&listed.key)).await?;
            if now.iter().any(|now| (&now.uid, now.events) == (&listed.uid, listed.events))
                && !has_queue(self, &listed.key).await?
            {
                match self.delete(&listed.key).await {
                    Ok(()) => deleted.push(listed.key.clone()),
                    Err(StoreError::Conflict(_) | StoreError::NotFound(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(deleted)
    }

    /// Returns up to `limit` of an app's sessions that are due at `now_ms` and have no writer, each
    /// with its [`outline`](SessionInfo::outline). Those that have been [due](Outline::due_ms) longest
    /// come first. A session is due as well while something is queued that it does not
    /// [hold back](Outline::holds_queue).
    ///
    /// For some seconds after `now_ms`, or until its log or its queue grows, no other call returns
    /// such a session, not even one that races with this. The caller still has to open it. The
    /// default is [`StoreError::Invalid`].
    async fn claim_due(
        &self,
        _app: &str,
        _now_ms: u64,
        _limit: usize,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        Err(queue::unsupported())
    }

    /// Adds an entry to the end of a session's queue, so that it survives the loss of power. It does
    /// not matter whether the session has a writer. If the queue has the id already, nothing changes,
    /// even if it is full.
    ///
    /// It fails with [`StoreError::NotFound`] if the session does not exist, and with
    /// [`StoreError::queue_full`] unless the entry [fits](Queued::fits). The default is
    /// [`StoreError::Invalid`].
    async fn enqueue(&self, _key: &SessionKey, _entry: Queued) -> Result<(), StoreError> {
        Err(queue::unsupported())
    }

    /// Reads a session's queue, oldest first. A session that does not exist is [`StoreError::NotFound`].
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

async fn has_queue<S: SessionStore + ?Sized>(
    store: &S,
    key: &SessionKey,
) -> Result<bool, StoreError> {
    match store.queued(key).await {
        Err(StoreError::NotFound(_)) => Ok(false),
        queue => Ok(!queue?.is_empty()),
    }
}

for_pointers! { impl<S> SessionStore:
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError>;
    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError>;
    async fn state(&self, key: &SessionKey) -> Result<State, StoreError>;
    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError>;
    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError>;
    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError>;
    async fn chunk(&self, key: &SessionKey, digest: &str, index: u32)
        -> Result<Option<Bytes>, StoreError>;
    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError>;
    async fn has_writer(&self, key: &SessionKey) -> Result<bool, StoreError>;
    async fn page(&self, request: &PageRequest) -> Result<Page, StoreError>;
    async fn delete_unchanged(&self, sessions: &[SessionInfo])
        -> Result<Vec<SessionKey>, StoreError>;
    async fn claim_due(&self, app: &str, now_ms: u64, limit: usize)
        -> Result<Vec<SessionInfo>, StoreError>;
    async fn enqueue(&self, key: &SessionKey, entry: Queued) -> Result<(), StoreError>;
    async fn queued(&self, key: &SessionKey) -> Result<Vec<Queued>, StoreError>;
    async fn dequeue(&self, key: &SessionKey, id: &str) -> Result<(), StoreError>;
    async fn ping(&self) -> Result<(), StoreError>;
}
