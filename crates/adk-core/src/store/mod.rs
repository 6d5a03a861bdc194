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
    pointers::for_pointers,
};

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
    /// A store that finds due sessions also [applies](Outline::apply) the events to its `outline`.
    async fn append(&self, events: &[Arc<Event>], commit: Commit) -> Result<(), StoreError>;

    /// Reads a checkpoint: named bytes that are only ever a cache of the log. It belongs to this
    /// session and outlives its writer. An empty one is not the same as none.
    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError>;

    /// Replaces a checkpoint.
    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError>;

    /// Stores chunk number `index` of the bytes with this digest, until the session is deleted. It
    /// replaces any that is there, and must survive whatever a later append survives.
    async fn put_chunk(&self, _digest: &str, _index: u32, _bytes: Bytes) -> Result<(), StoreError> {
        Err(keeps_no_files())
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

for_pointers! { impl<S> SessionStore:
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

    async fn has_writer(&self, key: &SessionKey) -> Result<bool, StoreError> {
        (**self).has_writer(key).await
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
