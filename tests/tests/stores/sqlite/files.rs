use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use adk_core::{
    SessionStore,
    store::{Commit, Signal},
};
use adk_session::SqliteStore;
use rusqlite::{Connection, config::DbConfig};
use serde_json::json;

use super::place;
use crate::{assert_says, files, key, log, refused, said, set, write};

async fn assert_refused_untouched(path: &Path, reason: &str) {
    let before = files(path.parent().unwrap());
    let error = refused!(SqliteStore::open(path).await, Incompatible);
    assert_says(&error, reason);
    assert_says(&error, path.file_name().unwrap().to_str().unwrap());
    let after = files(path.parent().unwrap());
    assert!(after == before, "{:?} became {:?}", before.keys(), after.keys());
}

/// Runs SQL, and leaves its write-ahead log behind as a killed program would.
fn run_and_die(path: &Path, sql: &str) {
    let connection = Connection::open(path).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    connection.execute_batch(sql).unwrap();
}

#[tokio::test]
async fn a_file_from_a_newer_version_is_refused_untouched() {
    let (_folder, path) = place();
    SqliteStore::open(&path).await.unwrap().close().await;
    Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert_refused_untouched(&path, "format version 99").await;
}

#[tokio::test]
async fn a_foreign_database_is_refused_untouched() {
    for sql in [
        "CREATE TABLE sessions (a)",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (a)",
        "PRAGMA application_id = 7",
        "PRAGMA user_version = 1",
    ] {
        let (_folder, path) = place();
        Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        assert_refused_untouched(&path, "another program").await;
    }
}

#[tokio::test]
async fn a_strangers_write_ahead_log_is_not_folded_in() {
    let (_folder, path) = place();
    run_and_die(&path, "CREATE TABLE t (a); PRAGMA journal_mode = WAL; INSERT INTO t VALUES (1)");
    assert_refused_untouched(&path, "another program").await;

    // Here only the log shows whose file it is. Reading that rebuilds its index, which holds no data.
    let (folder, path) = place();
    run_and_die(&path, "PRAGMA journal_mode = WAL; CREATE TABLE t (a)");
    let mut before = files(folder.path());
    assert_says(refused!(SqliteStore::open(&path).await, Incompatible), "another program");
    before.retain(|name, _| !name.ends_with("-shm"));
    assert_eq!(before.len(), 2);
    assert!(before.iter().all(|(name, bytes)| files(folder.path())[name] == *bytes));
}

#[tokio::test]
async fn a_strangers_unfinished_transaction_is_not_rolled_back() {
    let ((live, path), (copy, copied)) = (place(), place());
    let connection = Connection::open(&path).unwrap();
    let spill =
        "CREATE TABLE t (a); PRAGMA cache_size = 1; BEGIN; INSERT INTO t VALUES (zeroblob(1e6))";
    connection.execute_batch(spill).unwrap();
    for (name, bytes) in files(live.path()) {
        fs::write(copy.path().join(name), bytes).unwrap();
    }
    assert_eq!(files(copy.path()).len(), 2);
    assert_refused_untouched(&copied, "another program").await;
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_untouched() {
    for text in ["x", "notes\n", &"a longer text\n".repeat(999)] {
        let (_folder, path) = place();
        fs::write(&path, text).unwrap();
        assert_refused_untouched(&path, "not a SQLite file").await;
    }
}

#[tokio::test]
async fn a_truncated_file_is_refused_untouched() {
    let (_folder, path) = place();
    SqliteStore::open(&path).await.unwrap().close().await;
    fs::File::options().write(true).open(&path).unwrap().set_len(8192).unwrap();
    assert_refused_untouched(&path, "is damaged").await;
}

#[tokio::test]
async fn a_path_that_cannot_be_a_database_is_named_with_its_fault() {
    let (folder, file) = place();
    fs::write(&file, "").unwrap();
    let socket = folder.path().join("socket");
    std::os::unix::net::UnixListener::bind(&socket).unwrap();
    for (path, cause) in [
        (folder.path(), "it is a folder"),
        (&file.join("db"), "Not a directory"),
        (&socket, "not a plain file"),
        (Path::new(""), "No such file"),
    ] {
        let error = refused!(SqliteStore::open(path).await, Unavailable);
        assert_says(&error, cause);
        assert_says(&error, "name a file");
    }
}

#[tokio::test]
async fn a_new_file_is_private_and_whole_after_closing() {
    let (folder, _) = place();
    let path = folder.path().join("new/folders/db");
    let store = SqliteStore::open(&path).await.unwrap();
    let events = [said(1, "Hello.")];
    write(&store, &key("s"), &events).await;
    store.clone().close().await;

    assert_says(refused!(store.open(&key("s")).await, Unavailable), "closed");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let copy = folder.path().join("copy");
    fs::copy(&path, &copy).unwrap();
    assert_eq!(log(&SqliteStore::open(&copy).await.unwrap(), &key("s")).await, events);
}

#[tokio::test]
async fn a_link_leads_to_the_same_locks() {
    let (folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let _writer = store.open(&key("s")).await.unwrap();
    std::os::unix::fs::symlink(&path, folder.path().join("link")).unwrap();
    let linked = SqliteStore::open(folder.path().join("link")).await.unwrap();
    refused!(linked.open(&key("s")).await, Conflict);
}

#[tokio::test]
async fn a_writer_whose_lock_was_removed_is_fenced_by_its_epoch() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let stale = store.open(&key("s")).await.unwrap();
    fs::remove_dir_all(format!("{}-locks", path.display())).unwrap();
    let current = store.open(&key("s")).await.unwrap();

    refused!(stale.append(&[said(1, "Stale.")], Commit::Synced).await, Conflict);
    refused!(stale.save_checkpoint("c", vec![1]).await, Conflict);
    drop(stale);
    refused!(store.open(&key("s")).await, Conflict);
    current.append(&[said(1, "Current.")], Commit::Synced).await.unwrap();
}

#[tokio::test]
async fn a_deleted_session_leaves_no_trace_in_the_files() {
    let (folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let writer = store.open(&key("s")).await.unwrap();
    for seq in 1..=50 {
        let text = "confidential ".repeat(seq as usize * 20);
        writer.append(&[set(seq, json!({"k": text}))], Commit::Written).await.unwrap();
        writer.save_checkpoint("c", text.repeat(51 - seq as usize).into()).await.unwrap();
    }
    drop(writer);
    let has_trace = || {
        let texts = files(folder.path()).into_values();
        texts.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains("confidential"))
    };
    assert!(has_trace());
    store.delete(&key("s")).await.unwrap();
    assert!(!has_trace());
}

#[tokio::test]
async fn writes_over_the_limits_are_refused() {
    let (_folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let writer = store.open(&key("s")).await.unwrap();
    let saved = writer.save_checkpoint("c", vec![0; (512 << 20) + 1]).await;
    assert_says(refused!(saved, Invalid), "512 MiB");
    let posted = store.post(&key("s"), Signal::Steer("x".repeat(1 << 20))).await;
    assert_says(refused!(posted, Invalid), "1 MiB");
}
