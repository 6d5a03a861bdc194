//! Sessions in a PostgreSQL database.

mod access;
mod address;
mod check;
mod connect;
mod due;
mod fault;
mod index;
mod keeper;
mod leases;
mod outline;
mod page;
mod pool;
mod pooler;
mod schema;
mod writer;

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use adk_core::{
    Event, SessionKey, SessionStore, State, StoreError, async_trait,
    file::Bytes,
    store::{
        Hit, Page, PageRequest, Query, Queued, Search, SessionFilter, SessionInfo, SessionWriter,
        Signal,
    },
};
use adk_internal::lock;

use self::{address::Address, leases::Leases, pool::Pool, writer::Writer};

/// A [`SessionStore`] in the schema `adk` of a PostgreSQL database, which any number of machines
/// may share. Clones share the connections.
///
/// A writer holds a lease and no connection. A task on the runtime that connected renews the
/// leases, so that runtime must keep running.
///
/// ```no_run
/// # async fn example() -> Result<(), adk_core::StoreError> {
/// let url = "postgres://agent@db.example.com/agents?sslmode=verify-full";
/// let store = adk_session::PostgresStore::connect(url).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

struct Shared {
    pool: Pool,
    leases: Arc<Leases>,
}

/// The settings of a [`PostgresStore`].
#[derive(Clone)]
#[must_use]
pub struct PostgresStoreBuilder {
    url: String,
    lease: Duration,
    patience: Duration,
    connections: usize,
}

impl PostgresStore {
    /// Connects with the default settings, and makes or migrates the schema.
    ///
    /// A schema from a newer version, or from another program, is refused and left as it was.
    pub async fn connect(url: impl Into<String>) -> Result<Self, StoreError> {
        Self::builder(url).connect().await
    }

    /// Begins the settings for a `postgres://` URL, or for `host=… dbname=…`. As with `psql`, what
    /// it leaves out comes from libpq's variables and files, such as `PGSSLMODE` and `~/.pgpass`.
    pub fn builder(url: impl Into<String>) -> PostgresStoreBuilder {
        let (lease, patience) = (Duration::from_secs(15), Duration::from_secs(30));
        PostgresStoreBuilder { url: url.into(), lease, patience, connections: 10 }
    }

    /// Frees the sessions of writers that were dropped, and closes this store and its clones.
    ///
    /// Nothing is lost without this, but such a session stays taken until its lease runs out if the
    /// program exits at once.
    pub async fn close(self) {
        let Shared { pool, leases } = &*self.0;
        let _ = tokio::time::timeout(leases.length, keeper::release_ended(leases, pool)).await;
        pool.close();
    }
}

impl PostgresStoreBuilder {
    /// Sets how long the sessions of a process that died stay taken: 1 s to 1 h, 15 s by default.
    ///
    /// One statement renews all of a store's leases. A writer that has taken a session over has
    /// half a lease until it first writes. A frozen process can't be told from a dead one, so after
    /// a takeover
    /// [`earlier_writers_have_ended`](adk_core::store::SessionWriter::earlier_writers_have_ended)
    /// is false, until a writer has added to the log and freed the session.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Sets how long an operation waits for a database that is away or busy before it fails: 1 s
    /// to 1 h, 30 s by default.
    pub fn operation_timeout(self, timeout: Duration) -> Self {
        Self { patience: timeout, ..self }
    }

    /// Sets the most connections that are opened: 2 to 1,000, 10 by default. One is for leases.
    pub fn max_connections(self, connections: usize) -> Self {
        Self { connections, ..self }
    }

    /// Connects, as [`PostgresStore::connect`] does.
    pub async fn connect(self) -> Result<PostgresStore, StoreError> {
        let Self { url, lease, patience, connections } = self;
        let second = Duration::from_secs(1);
        if ![lease, patience].iter().all(|time| (second..=second * 3600).contains(time)) {
            return Err(StoreError::Invalid(
                "the lease and the operation timeout must be 1 s to 1 h".into(),
            ));
        }
        if !(2..=1000).contains(&connections) {
            return Err(StoreError::Invalid("the store needs 2 to 1,000 connections".into()));
        }
        let address = tokio::task::spawn_blocking(move || Address::resolve(&url)).await;
        let address = address.map_err(|error| StoreError::Unavailable(error.to_string()))??;
        let pool = Pool::new(&address, connections - 1, patience)?;
        // The keeper gives up on a stuck connection while there is time to renew on another.
        let own = Pool::new(&address, 1, second.max(lease / 3))?;
        let began = Instant::now();
        pool.prepare_schema().await?;
        pooler::check(&address, began, &pool, &own).await?;
        if let Err(error) = index::catch_up(&pool, None).await {
            tracing::warn!("some older sessions cannot be searched yet: {error}");
        }

        let leases = Leases::new(lease);
        tokio::spawn(keeper::keep(leases.clone(), own));
        Ok(PostgresStore(Arc::new(Shared { pool, leases })))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        lock(&self.leases.table).is_closed = true;
        self.leases.changed.notify_one();
    }
}

#[async_trait]
impl SessionStore for PostgresStore {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        key.check()?;
        Ok(Box::new(Writer::open(self.0.pool.clone(), self.0.leases.claim(key)?).await?))
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        access::read(&self.0.pool, key, query).await
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        access::state(&self.0.pool, key).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        access::list(&self.0.pool, filter).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        // The keeper could never release a name that the database refuses.
        key.check().map_err(|_| StoreError::NotFound(key.clone()))?;
        access::delete(&self.0.pool, &self.0.leases.claim(key)?).await
    }

    async fn chunk(
        &self,
        key: &SessionKey,
        digest: &str,
        index: u32,
    ) -> Result<Option<Bytes>, StoreError> {
        access::chunk(&self.0.pool, key, digest, index).await
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        access::post(&self.0.pool, &self.0.leases, key, signal).await
    }

    async fn has_writer(&self, key: &SessionKey) -> Result<bool, StoreError> {
        access::has_writer(&self.0.pool, &self.0.leases, key).await
    }

    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError> {
        adk_core::index::search(&self.0.pool, self, search).await
    }

    async fn page(&self, request: &PageRequest) -> Result<Page, StoreError> {
        page::read(&self.0.pool, request).await
    }

    async fn delete_unchanged(
        &self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, StoreError> {
        access::delete_unchanged(&self.0.pool, sessions).await
    }

    async fn claim_due(
        &self,
        app: &str,
        now_ms: u64,
        limit: usize,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        due::claim(&self.0.pool, self.0.leases.length, app, now_ms, limit).await
    }

    async fn enqueue(&self, key: &SessionKey, entry: Queued) -> Result<(), StoreError> {
        due::enqueue(&self.0.pool, key, entry).await
    }

    async fn queued(&self, key: &SessionKey) -> Result<Vec<Queued>, StoreError> {
        due::queued(&self.0.pool, key).await
    }

    async fn dequeue(&self, key: &SessionKey, id: &str) -> Result<(), StoreError> {
        due::dequeue(&self.0.pool, key, id).await
    }

    async fn ping(&self) -> Result<(), StoreError> {
        self.0.pool.ping().await
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.0.pool.place).finish()
    }
}

impl fmt::Debug for PostgresStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStoreBuilder").field("lease", &self.lease).finish_non_exhaustive()
    }
}
