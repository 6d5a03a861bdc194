//! Opens a file that may not be written, and leaves nothing beside it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use adk_core::StoreError;
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::{
    beside,
    fault::Fault,
    header::{Header, open_unlocked},
    name::NameLock,
    schema,
    snapshot::{self, Stamps},
};
use crate::row::VERSION;

/// How the file is read.
pub(super) enum Reading {
    /// It has no write-ahead log. Taking locks would make one, so the file is watched instead.
    Unlocked(PathBuf, Stamps),
    /// It is in use, and is read along with its write-ahead log.
    Shared,
    Copied {
        _folder: TempDir,
    },
}

pub(super) fn open(path: &Path) -> Result<(Connection, NameLock, Reading), Fault> {
    let unreadable = |error: io::Error| {
        Fault::Store(StoreError::Unavailable(format!("cannot read the database {path:?}: {error}")))
    };
    let path = path.canonicalize().map_err(unreadable)?;
    if !fs::metadata(&path).map_err(unreadable)?.is_file() {
        return Err(unreadable(io::Error::other("it is not a plain file")));
    }
    match Header::peek(&path) {
        Header::NotADatabase => return Err(Fault::not_a_database()),
        Header::Foreign => return Err(Fault::foreign()),
        Header::Ours { .. } | Header::Unknown => {}
    }
    let name = match NameLock::take(&path) {
        Err(Fault::Io(error)) => return Err(unreadable(error)),
        taken => taken?,
    };
    let (connection, name, reading) = match in_place(&path)? {
        Some((connection, reading)) => (connection, name, reading),
        None => {
            let folder = snapshot::take(&path).map_err(unreadable)?;
            let (connection, name, _) = schema::open(&folder.path().join(snapshot::NAME))?;
            (connection, name, Reading::Copied { _folder: folder })
        }
    };
    connection.pragma_update(None, "query_only", true)?;
    Ok((connection, name, reading))
}

/// Returns nothing if the file would have to be recovered or migrated first.
fn in_place(path: &Path) -> Result<Option<(Connection, Reading)>, Fault> {
    let stamps = snapshot::stamps(path);
    let (connection, reading) = match stamps {
        [_, None, None] => (open_unlocked(path)?, Reading::Unlocked(path.into(), stamps)),
        [_, Some(_), None] if beside(path, "-shm").exists() => {
            (Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?, Reading::Shared)
        }
        _ => return Ok(None),
    };
    connection.busy_timeout(schema::BUSY_TIMEOUT)?;
    match schema::version(&connection, VERSION) {
        Ok(VERSION) => Ok(Some((connection, reading))),
        Ok(_) | Err(Fault::Sqlite(_)) => Ok(None),
        Err(fault) => Err(fault),
    }
}

impl Reading {
    pub(super) fn check_unchanged(&self) -> Result<(), Fault> {
        match self {
            // What a writer has only in its write-ahead log does no harm.
            Self::Unlocked(path, [file, ..]) if snapshot::stamps(path)[0] != *file => {
                let why = format!("the database {path:?} changed while it was read; try again");
                Err(StoreError::Unavailable(why).into())
            }
            _ => Ok(()),
        }
    }
}
