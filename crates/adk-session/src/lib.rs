//! Durable session stores.
//!
//! [`SqliteStore`] keeps sessions in one file that any number of processes on one machine may
//! share. `PostgresStore`, behind the feature `postgres`, shares them between machines. [`export`]
//! and [`import`] move sessions between any two stores, and bring in those of Google's ADK.
//!
//! ```
//! use adk_core::{SessionKey, SessionStore, StoreError};
//! use adk_session::SqliteStore;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = SqliteStore::open(folder.path().join("sessions.sqlite3")).await?;
//! let key = SessionKey::new("assistant", "local", "demo");
//!
//! let writer = store.open(&key).await?;
//! assert!(matches!(store.open(&key).await, Err(StoreError::Conflict(_))));
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "postgres")]
mod postgres;
mod prune;
mod row;
mod sqlite;
mod transfer;

#[cfg(feature = "postgres")]
pub use postgres::{PostgresStore, PostgresStoreBuilder};
pub use prune::{Prune, Pruned};
pub use sqlite::SqliteStore;
pub use transfer::{ImportReport, TransferError, export, import};
