//! Opens the session store.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use adk_core::{MemoryStore, SessionKey, SessionStore, StoreError, store::Query};
use adk_session::{PostgresStore, SqliteStore};

use super::Setup;
use crate::{config, failure::Failure};

/// The words with which a place in libpq's form `host=db dbname=agents` begins.
const LIBPQ_KEYWORDS: [&str; 8] =
    ["dbname", "host", "hostaddr", "password", "port", "service", "sslmode", "user"];

/// An open store.
pub(crate) struct Store {
    pub(crate) sessions: Arc<dyn SessionStore>,
    /// Where it is, in words that hold no password.
    pub(crate) place: String,
    backend: Backend,
}

enum Backend {
    Sqlite(SqliteStore),
    Postgres(PostgresStore),
    Missing,
}

impl Store {
    fn sqlite(sqlite: SqliteStore, path: &Path) -> Self {
        let (sessions, place) = (Arc::new(sqlite.clone()), path.display().to_string());
        Self { sessions, place, backend: Backend::Sqlite(sqlite) }
    }

    pub(crate) async fn has(&self, key: &SessionKey) -> Result<bool, StoreError> {
        match self.sessions.read(key, Query::public().limit(0)).await {
            Err(StoreError::NotFound(_)) => Ok(false),
            read => read.map(|_| true),
        }
    }

    pub(crate) async fn close(self) {
        match self.backend {
            Backend::Sqlite(sqlite) => sqlite.close().await,
            Backend::Postgres(postgres) => postgres.close().await,
            Backend::Missing => {}
        }
    }
}

fn is_libpq(place: &str) -> bool {
    place.split_once('=').is_some_and(|(first, _)| LIBPQ_KEYWORDS.contains(&first.trim()))
}

pub(crate) fn is_a_file(place: &str) -> bool {
    !is_libpq(place) && !place.contains("://")
}

enum Location<'a> {
    File(PathBuf),
    Postgres(&'a str),
}

impl Setup {
    fn location(&self) -> Result<Location<'_>, Failure> {
        let (text, base) = match (&self.flags.db, &self.config.session.store) {
            (Some(flag), _) => (flag, Path::new("")),
            (None, Some(key)) => (key, &*self.folder),
            (None, None) => {
                return Ok(Location::File(config::data_folder()?.join("sessions.sqlite3")));
            }
        };
        if is_libpq(text) {
            return Ok(Location::Postgres(text));
        }
        match text.split_once("://") {
            None => Ok(Location::File(config::resolve(base, text))),
            Some(("postgres" | "postgresql", _)) => Ok(Location::Postgres(text)),
            Some((scheme, _)) => Err(Failure::usage(format!(
                "a {scheme}:// URL cannot hold sessions; give a SQLite file's path or a postgres:// URL"
            ))),
        }
    }

    /// Opens the store, making it if it is new.
    pub(crate) async fn store(&self) -> Result<Store, Failure> {
        Ok(match self.location()? {
            Location::File(path) => Store::sqlite(SqliteStore::open(&path).await?, &path),
            Location::Postgres(url) => {
                let mut postgres = PostgresStore::builder(url);
                if let Some(seconds) = self.config.session.lease_seconds {
                    postgres = postgres.lease(Duration::from_secs(seconds));
                }
                let postgres = postgres.connect().await?;
                let (sessions, place) = (Arc::new(postgres.clone()), "PostgreSQL".into());
                Store { sessions, place, backend: Backend::Postgres(postgres) }
            }
        })
    }

    /// Opens the store for a command that only reads, which a file that cannot be written serves too.
    pub(crate) async fn readable_store(&self) -> Result<Store, Failure> {
        match self.location()? {
            Location::File(path) if path.is_file() => {
                let sqlite = match SqliteStore::open(&path).await {
                    Err(StoreError::Unavailable(_) | StoreError::Full(_)) => {
                        SqliteStore::open_read_only(&path).await?
                    }
                    opened => opened?,
                };
                Ok(Store::sqlite(sqlite, &path))
            }
            _ => self.existing_store().await,
        }
    }

    /// Opens the store to look into it. A file that does not exist is not made, and reads as empty.
    pub(crate) async fn existing_store(&self) -> Result<Store, Failure> {
        match self.location()? {
            Location::File(path) if path.try_exists().is_ok_and(|exists| !exists) => {
                let place = path.display().to_string();
                Ok(Store {
                    sessions: Arc::new(MemoryStore::new()),
                    place,
                    backend: Backend::Missing,
                })
            }
            _ => self.store().await,
        }
    }
}
