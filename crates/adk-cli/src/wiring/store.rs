//! Opens the session store.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use adk_core::{MemoryStore, SessionStore};
use adk_session::SqliteStore;

use super::Setup;
use crate::{config, failure::Failure};

/// An open store.
pub(crate) struct Store {
    pub(crate) sessions: Arc<dyn SessionStore>,
    /// Where it is, in words that hold no password.
    pub(crate) place: String,
    sqlite: Option<SqliteStore>,
}

impl Store {
    pub(crate) async fn close(self) {
        if let Some(sqlite) = self.sqlite {
            sqlite.close().await;
        }
    }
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
            Location::File(path) => {
                let sqlite = SqliteStore::open(&path).await?;
                let place = path.display().to_string();
                Store { sessions: Arc::new(sqlite.clone()), place, sqlite: Some(sqlite) }
            }
            Location::Postgres(_url) => return Err(Failure::usage("POSTGRES")),
        })
    }

    /// Opens the store to look into it. A file that does not exist is not made, and reads as empty.
    pub(crate) async fn existing_store(&self) -> Result<Store, Failure> {
        match self.location()? {
            Location::File(path) if path.try_exists().is_ok_and(|exists| !exists) => {
                let place = path.display().to_string();
                Ok(Store { sessions: Arc::new(MemoryStore::new()), place, sqlite: None })
            }
            _ => self.store().await,
        }
    }
}
