//! Sessions in a SQLite file.

mod check;
mod chunks;
mod database;
mod due;
mod fault;
mod header;
mod inbox;
mod index;
mod lock;
#[cfg_attr(not(target_os = "linux"), path = "name_elsewhere.rs")]
mod name;
mod outline;
mod page;
mod read_only;
mod schema;
pub(crate) mod snapshot;
mod thread;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use adk_core::{
    Event, SessionKey, SessionStore, State, StoreError, async_trait,
    file::Bytes,
    store::{
        Commit, Hit, Page, PageRequest, Query, Queued, Search, SessionFilter, SessionInfo,
        SessionWriter, Signal,
    },
};

use self::{
    database::{Database, Fence, Opened},
    thread::Thread,
};
pub(crate) use self::{header::Header, schema::beside};

/// A [`SessionStore`] in a SQLite file. Clones share one connection, which lives on its own thread.
///
/// Writers are kept apart by operating-system locks in the folder `<file>-locks`, so the file must
/// be on a local disk.
///
/// The file is in WAL mode. Its write-ahead log and its locks go by its name, which relative paths,
/// symbolic links and a mounted folder all lead to. A hard link does not, nor does a mount of the
/// file alone. Such a file gets a warning even when it is free, because after a crash the latest
/// commits are found only under the name that wrote them.
#[derive(Clone, Debug)]
pub struct SqliteStore {
    thread: Thread,
}

impl SqliteStore {
    /// Opens the file, making it and its folder if they are missing, and migrates it if it is old.
    ///
    /// A file from a newer version, or from another program, is refused and left as it was. On
    /// Linux, so is one that is in use through a hard link or a bind mount of the file alone.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Ok(Self { thread: Thread::start(path.as_ref().to_owned(), Database::open).await? })
    }

    /// Opens a file only to read it, such as a backup or another user's database. Nothing is
    /// changed or made beside it, and every write fails.
    ///
    /// A file in an older format, or whose write-ahead log needs recovery, is read from a copy in
    /// the temporary folder.
    ///
    /// If the file was not in use, and a program writes to it meanwhile, the read fails and says
    /// so.
    pub async fn open_read_only(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref().to_owned();
        Ok(Self { thread: Thread::start(path, Database::open_read_only).await? })
    }

    /// Closes the connection of this store and its clones, and waits until that is done.
    ///
    /// Nothing is lost without this. The last process to close folds the write-ahead log into the
    /// file, so a program that is about to exit calls this to leave a single file behind.
    pub async fn close(self) {
        self.thread.stop().await;
    }
}

#[async_trait]
impl SessionStore for SqliteStore {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        key.check()?;
        let key = key.clone();
        let opened = self.thread.run(move |db| db.open_session(key)).await?;
        Ok(Box::new(Writer { thread: self.thread.clone(), opened }))
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        let key = key.clone();
        self.thread.run(move |db| db.read(&key, &query)).await
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        let key = key.clone();
        self.thread.run(move |db| db.state(&key)).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        let filter = filter.clone();
        self.thread.run(move |db| db.list(&filter)).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        let key = key.clone();
        self.thread.run(move |db| db.delete(&key)).await
    }

    async fn chunk(
        &self,
        key: &SessionKey,
        digest: &str,
        index: u32,
    ) -> Result<Option<Bytes>, StoreError> {
        let (key, digest) = (key.clone(), digest.to_owned());
        Ok(self.thread.run(move |db| db.chunk(&key, &digest, index)).await?.map(Bytes::from))
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        let key = key.clone();
        self.thread.run(move |db| db.post(&key, signal)).await
    }

    async fn has_writer(&self, key: &SessionKey) -> Result<bool, StoreError> {
        let key = key.clone();
        self.thread.run(move |db| db.has_writer(&key)).await
    }

    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError> {
        adk_core::index::search(&self.thread, self, search).await
    }

    async fn page(&self, request: &PageRequest) -> Result<Page, StoreError> {
        let request = request.clone();
        self.thread.run(move |db| page::read(&mut db.connection, &request)).await
    }

    async fn delete_unchanged(
        &self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, StoreError> {
        let sessions = sessions.to_vec();
        self.thread.run(move |db| db.delete_unchanged(&sessions)).await
    }

    async fn claim_due(
        &self,
        app: &str,
        now_ms: u64,
        limit: usize,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        let app = app.to_owned();
        self.thread.run(move |db| db.claim_due(&app, now_ms, limit)).await
    }

    async fn enqueue(&self, key: &SessionKey, entry: Queued) -> Result<(), StoreError> {
        let key = key.clone();
        self.thread.run(move |db| db.enqueue(&key, &entry)).await
    }

    async fn queued(&self, key: &SessionKey) -> Result<Vec<Queued>, StoreError> {
        let key = key.clone();
        self.thread.run(move |db| due::queued(&db.connection, &key)).await
    }

    async fn dequeue(&self, key: &SessionKey, id: &str) -> Result<(), StoreError> {
        let (key, id) = (key.clone(), id.to_owned());
        self.thread.run(move |db| db.dequeue(&key, &id)).await
    }
}

struct Writer {
    thread: Thread,
    opened: Opened,
}

impl Writer {
    fn fence(&self) -> Arc<Fence> {
        self.opened.fence.clone()
    }
}

#[async_trait]
impl SessionWriter for Writer {
    fn info(&self) -> &SessionInfo {
        &self.opened.fence.info
    }

    fn state(&self) -> &State {
        &self.opened.state
    }

    async fn set_imported_keys(&self, keys: &BTreeMap<String, String>) -> Result<bool, StoreError> {
        let (fence, keys) = (self.fence(), crate::row::keys_column(keys)?);
        self.thread.run(move |db| db.set_imported_keys(&fence, keys)).await.map(|()| true)
    }

    async fn append(&self, events: &[Arc<Event>], commit: Commit) -> Result<(), StoreError> {
        let (fence, events) = (self.fence(), events.to_vec());
        self.thread.run(move |db| db.append(&fence, &events, commit)).await
    }

    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (fence, name) = (self.fence(), name.to_owned());
        self.thread.run(move |db| db.checkpoint(&fence, &name)).await
    }

    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        crate::row::check_size(bytes.len())?;
        let (fence, name) = (self.fence(), name.to_owned());
        self.thread.run(move |db| db.save_checkpoint(&fence, &name, &bytes)).await
    }

    async fn put_chunk(&self, digest: &str, index: u32, bytes: Bytes) -> Result<(), StoreError> {
        let (fence, digest) = (self.fence(), digest.to_owned());
        self.thread.run(move |db| db.put_chunk(&fence, &digest, index, &bytes)).await
    }

    async fn has_chunk(&self, digest: &str, index: u32) -> Result<bool, StoreError> {
        let (fence, digest) = (self.fence(), digest.to_owned());
        self.thread.run(move |db| db.has_chunk(&fence, &digest, index)).await
    }

    async fn receive(&self) -> Signal {
        match self.opened.inbox.lock().await.recv().await {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }
}
