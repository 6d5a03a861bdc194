//! Tells whose a file is without locking it, recovering it, or making any file beside it.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags};

/// The letters "ADKR", in the header of every file of ours.
pub(super) const APPLICATION_ID: i32 = 0x4144_4B52;

/// No database is shorter than its smallest page. SQLite takes a file of one byte for an empty one.
const SMALLEST_PAGE: u64 = 512;

/// What the first page of a file says. A write-ahead log may hold a later version of that page.
pub(crate) enum Header {
    NotADatabase,
    Foreign,
    Ours {
        version: i64,
    },
    /// The page is missing, blank, unreadable or just being written.
    Unknown,
}

impl Header {
    /// Reads the page through SQLite, because closing a descriptor of one's own would drop the
    /// locks of every connection that this process has to the file.
    pub(crate) fn peek(path: &Path) -> Self {
        if path.metadata().is_ok_and(|file| (1..SMALLEST_PAGE).contains(&file.len())) {
            return Self::NotADatabase;
        }
        let read = || -> rusqlite::Result<(i32, i64, i64)> {
            let mut file = open_unlocked(path)?;
            let page = file.transaction()?;
            Ok((
                page.query_row("PRAGMA application_id", [], |row| row.get(0))?,
                page.query_row("PRAGMA user_version", [], |row| row.get(0))?,
                page.query_row("PRAGMA schema_version", [], |row| row.get(0))?,
            ))
        };
        match read() {
            Ok((APPLICATION_ID, version, _)) => Self::Ours { version },
            Ok((0, 0, 0)) => Self::Unknown,
            Ok(_) => Self::Foreign,
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
                Self::NotADatabase
            }
            Err(_) => Self::Unknown,
        }
    }
}

/// Opens the file alone for reading, without locks and without its write-ahead log.
pub(super) fn open_unlocked(path: &Path) -> rusqlite::Result<Connection> {
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{name}?immutable=1"), flags)
}
