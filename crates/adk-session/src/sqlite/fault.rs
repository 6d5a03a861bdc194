//! Turns what went wrong into a message that names the cause and the fix.

use std::{io, path::Path};

use adk_core::StoreError;
use rusqlite::{ErrorCode, ffi::SQLITE_IOERR_SHMSIZE};

/// A failure that does not know yet which file it is about.
#[derive(Debug)]
pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    Io(io::Error),
    /// What is wrong with the file's contents, as the rest of a sentence about it.
    Incompatible(String),
    Store(StoreError),
}

impl Fault {
    pub(super) fn not_a_database() -> Self {
        Self::Incompatible("is not a SQLite file, and was left as it is; name another file".into())
    }

    pub(super) fn foreign() -> Self {
        Self::Incompatible(
            "belongs to another program, and was left as it is; name another file".into(),
        )
    }

    pub(super) fn explain(self, path: &Path) -> StoreError {
        let file = format!("the database {path:?}");
        let full = || {
            StoreError::Full(format!(
                "the disk that holds {file} is full; what was committed is intact, so free some \
                 space and try again"
            ))
        };
        let unwritable = |cause: &dyn std::fmt::Display| {
            StoreError::Unavailable(format!(
                "cannot write to {file}: {cause}; name a file in a folder that you may write to"
            ))
        };
        match self {
            Self::Store(error) => error,
            Self::Incompatible(why) => StoreError::Incompatible(format!("{file} {why}")),
            Self::Io(error) => match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => full(),
                _ => unwritable(&error),
            },
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull) => full(),
                // This is how a full disk shows when the index of the write-ahead log must grow.
                _ if error
                    .sqlite_error()
                    .is_some_and(|e| e.extended_code.get() == SQLITE_IOERR_SHMSIZE) =>
                {
                    full()
                }
                Some(ErrorCode::SystemIoFailure) => StoreError::Unavailable(format!(
                    "cannot read or write {file}: {error}; check that its disk is not full or failing"
                )),
                Some(ErrorCode::NotADatabase) => Self::not_a_database().explain(path),
                Some(ErrorCode::DatabaseCorrupt) => StoreError::Incompatible(format!(
                    "{file} is damaged ({error}); restore it from a backup, or name another file"
                )),
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                    StoreError::Unavailable(format!(
                        "another program keeps {file} locked; close that program and try again"
                    ))
                }
                Some(ErrorCode::ReadOnly) => unwritable(&"it or its folder is read-only"),
                Some(ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                    unwritable(&"it cannot be opened")
                }
                _ => StoreError::Unavailable(format!("cannot use {file}: {error}")),
            },
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Incompatible(crate::row::unreadable(&error))
    }
}
