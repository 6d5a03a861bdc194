//! From version 1 to the current one, when it is not done in peace. `released.rs` has the plain way.

use std::{
    fs,
    io::{Read, stdin},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use adk_core::SessionStore;
use adk_session::SqliteStore;
use futures_util::future::join_all;
use rusqlite::Connection;

use crate::{
    assert_says, key,
    postgres::{Database, client, until},
    released::approval::carry_on,
    twin::{Twin, as_child},
};

fn old_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    fs::write(&path, include_bytes!("format-1/sessions.sqlite3")).unwrap();
    (folder, path)
}

async fn old_database() -> Database {
    let database = Database::new().await;
    database.run(include_str!("format-1/postgres.dump")).await;
    database
}

fn version(path: &Path) -> i32 {
    Connection::open(path).unwrap().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

async fn carry_on_from(path: &Path) {
    carry_on(Arc::new(SqliteStore::open(path).await.unwrap())).await;
    assert_eq!(version(path), 2);
}

#[tokio::test]
async fn eight_processes_migrate_one_file_at_once() {
    if let Some(path) = as_child() {
        println!("ready");
        stdin().read_to_end(&mut Vec::new()).unwrap();
        return SqliteStore::open(path).await.unwrap().close().await;
    }
    let (_folder, path) = old_file();
    let mut twins: Vec<_> = (0..8).map(|_| Twin::start(&path, &[])).collect();
    twins.iter_mut().for_each(|twin| twin.wait_for("ready"));
    twins.iter_mut().for_each(|twin| drop(twin.0.stdin.take()));
    twins.into_iter().for_each(Twin::assert_passes);
    carry_on_from(&path).await;
}

/// A kill leaves the write-ahead log cut off somewhere, so this cuts it off all along its length.
#[tokio::test]
async fn a_migration_that_is_cut_off_leaves_one_version_or_the_other() {
    let (folder, path) = old_file();
    // A reader keeps the migration from being folded into the file.
    let reader = Connection::open(&path).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    let _store = SqliteStore::open(&path).await.unwrap();
    let log = fs::read(folder.path().join("db-wal")).unwrap();

    let mut versions = Vec::new();
    for length in (0..log.len()).step_by(3000).chain([log.len()]) {
        let (folder, path) = old_file();
        fs::write(folder.path().join("db-wal"), &log[..length]).unwrap();
        versions.push(version(&path));
        carry_on_from(&path).await;
    }
    assert_eq!(versions.pop(), Some(2));
    assert!(versions.len() > 1 && versions.iter().all(|version| *version == 1), "{versions:?}");
}

#[tokio::test]
async fn a_released_program_with_the_file_open_is_kept_from_the_sessions_of_a_newer_one() {
    let (_folder, path) = old_file();
    let released = Connection::open(&path).unwrap();
    let open = |name: &str| {
        let statement = "INSERT INTO sessions (app, user, name, uid, epoch, events, updated_ms)
            VALUES ('app', 'ann', ?, 'uid', 1, 0, 0) ON CONFLICT DO UPDATE SET epoch = epoch + 1";
        released.prepare_cached(statement).unwrap().execute([name])
    };
    open("s").unwrap();

    let store = SqliteStore::open(&path).await.unwrap();
    open("s").unwrap();
    drop(store.open(&key("s")).await.unwrap());

    assert_says(open("s").unwrap_err(), "a newer release");
    open("its own").unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn eight_stores_migrate_one_database_at_once() {
    let database = old_database().await;
    let mut stores = join_all((0..8).map(|_| database.store())).await;
    carry_on(Arc::new(stores.remove(7))).await;
    assert_eq!(database.value("SELECT version FROM adk.format").await, "2");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_whose_connection_dies_halfway_changes_nothing() {
    let database = old_database().await;
    let obstacle = client(&database.url).await;
    obstacle.batch_execute("BEGIN; LOCK TABLE adk.events").await.unwrap();
    let store = adk_session::PostgresStore::builder(&database.url);
    let kill = async {
        let waiting = "FROM pg_locks WHERE relation = 'adk.events'::regclass AND NOT granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        until(&database, &format!("SELECT count(*) = 1 {waiting}")).await;
        database.run(&format!("SELECT pg_terminate_backend(pid) {waiting}")).await;
    };
    let connect = store.operation_timeout(Duration::from_secs(3600)).connect();
    tokio::join!(connect, kill).0.unwrap_err();
    obstacle.batch_execute("COMMIT").await.unwrap();

    assert_eq!(database.value("SELECT version FROM adk.format").await, "1");
    carry_on(Arc::new(database.store().await)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_released_program_that_is_still_connected_is_kept_from_the_sessions_of_a_newer_one() {
    let database = old_database().await;
    let released = client(&database.url).await;
    let open = "INSERT INTO adk.sessions AS s
            (app, user_id, name, uid, epoch, events, updated_ms, ticket, lease_until)
        VALUES ('app', 'ann', $1, 'uid', 1, 0, 0, 0, now())
        ON CONFLICT (app, user_id, name) DO UPDATE SET epoch = s.epoch + 1";
    let open = released.prepare(open).await.unwrap();

    let store = database.store().await;
    released.execute(&open, &[&"s"]).await.unwrap();
    store.open(&key("s")).await.unwrap().close().await;

    let error = released.execute(&open, &[&"s"]).await.unwrap_err();
    assert_says(error.as_db_error().unwrap(), "a newer release");
    released.execute(&open, &[&"its own"]).await.unwrap();
}
