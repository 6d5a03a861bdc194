//! Opens a file, makes sure that it is ours, and brings its tables up to date.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use adk_internal::lock;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, config::DbConfig};

use super::{
    fault::Fault,
    header::{APPLICATION_ID, Header},
    index,
    name::NameLock,
};
use crate::row::{VERSION, too_new};

/// How long a write waits for other processes' writes.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Step `n` takes a file from version `n` to version `n + 1`. A released step never changes.
const MIGRATIONS: [&str; VERSION] = [
    include_str!("schema-1.sql"),
    concat!(
        include_str!("schema-2.sql"),
        include_str!("schema-2-search.sql"),
        include_str!("schema-2-outline.sql")
    ),
];

/// Returns the connection, the lock that must outlive it, and the file's canonical path.
pub(super) fn open(path: &Path) -> Result<(Connection, NameLock, PathBuf), Fault> {
    open_with(path, &MIGRATIONS, index::catch_up_on_all)
}

/// `finish` does the part of a migration that SQL cannot.
fn open_with(
    path: &Path,
    migrations: &[&str],
    finish: fn(&Connection) -> Result<(), Fault>,
) -> Result<(Connection, NameLock, PathBuf), Fault> {
    create(path)?;
    let path = path.canonicalize()?;
    // A connection would recover a stranger's journal, and leave files of its own beside it.
    match Header::peek(&path) {
        Header::NotADatabase => return Err(Fault::not_a_database()),
        Header::Foreign => return Err(Fault::foreign()),
        Header::Ours { version } if version > migrations.len() as i64 => {
            return Err(Fault::Incompatible(too_new(version, migrations.len())));
        }
        Header::Ours { .. } | Header::Unknown => {}
    }
    let name = NameLock::take(&path)?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let had_log = beside(&path, "-wal").exists();
    let mut connection = Connection::open_with_flags(&path, flags)?;
    if connection.is_readonly(rusqlite::MAIN_DB)? {
        return Err(io::Error::other("it is read-only").into());
    }
    connection.busy_timeout(BUSY_TIMEOUT)?;

    // Closing a connection would fold a stranger's write-ahead log into their file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_log)?;
    let found = version(&connection, migrations.len())?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    use_write_ahead_log(&connection)?;
    if found < migrations.len() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have done the work while this one waited for the lock.
        for step in &migrations[version(&transaction, migrations.len())?..] {
            transaction.execute_batch(step)?;
        }
        finish(&transaction)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", migrations.len() as i64)?;
        transaction.commit()?;
        // This puts the new version in the file's own header, where it is looked for first.
        connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
    }
    // Without `secure_delete` at every write, copies of a deleted session stay in unused space.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
         PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = ON;",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok((connection, name, path))
}

/// Returns the path of a file or folder that belongs to the database at `path`.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes the file if it is missing, readable by its owner alone.
fn create(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops this process's SQLite locks on it, so no other thread
    // may get as far as locking the file while it is open here.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = lock(&CREATING);
    if path.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if path.exists() {
        return if path.is_file() {
            Ok(())
        } else {
            Err(io::Error::other("it is not a plain file"))
        };
    }
    if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
        fs::create_dir_all(folder)?;
    }
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path).map(drop)
}

/// Returns the file's schema version, which is 0 for an empty one.
pub(super) fn version(connection: &Connection, newest: usize) -> Result<usize, Fault> {
    let (application, version, objects): (i32, i64, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
    )?;
    match (application, usize::try_from(version), objects) {
        (0, Ok(0), 0) => Ok(0),
        (APPLICATION_ID, Ok(version), _) if version > newest => {
            Err(Fault::Incompatible(too_new(version, newest)))
        }
        (APPLICATION_ID, Ok(version @ 1..), _) => Ok(version),
        _ => Err(Fault::foreign()),
    }
}

/// SQLite does not wait for other processes when it changes the journal mode, so this does.
fn use_write_ahead_log(connection: &Connection) -> Result<(), Fault> {
    let started = Instant::now();
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0)) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => {
                return Err(Fault::Incompatible(
                    "is on a file system without write-ahead logging; use a local disk".into(),
                ));
            }
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// This holds up every writer while it waits for readers, so it soon gives up on them.
pub(super) fn empty_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(Duration::from_secs(1))?;
    let emptied = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    connection.busy_timeout(BUSY_TIMEOUT).and(emptied)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE t (a); INSERT INTO t VALUES (7);";

    #[test]
    fn an_old_file_takes_only_the_steps_that_it_lacks() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        open_with(&path, &[FIRST], |_| Ok(())).unwrap();

        let (connection, ..) =
            open_with(&path, &[FIRST, "ALTER TABLE t ADD b DEFAULT 8"], |_| Ok(())).unwrap();

        let sum: i64 = connection.query_row("SELECT sum(a + b) FROM t", [], |r| r.get(0)).unwrap();
        assert_eq!(sum, 15);
        assert_eq!(version(&connection, 2).unwrap(), 2);
    }

    #[test]
    fn a_step_that_fails_leaves_the_old_version_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        open_with(&path, &[FIRST], |_| Ok(())).unwrap();

        assert!(open_with(&path, &[FIRST, "DELETE FROM t; NOT SQL"], |_| Ok(())).is_err());

        let (connection, ..) = open_with(&path, &[FIRST], |_| Ok(())).unwrap();
        assert_eq!(connection.query_row("SELECT a FROM t", [], |r| r.get(0)), Ok(7));
    }
}
