//! Files that are only read.

use std::{fs, path::Path};

use adk_core::{SessionStore, store::Search};
use adk_session::SqliteStore;

use super::place;
use crate::{assert_says, exported, files, key, log, refused, said, write};

#[tokio::test]
async fn a_file_is_read_and_nothing_is_changed_or_left_beside_it() {
    let (folder, path) = place();
    let writable = SqliteStore::open(&path).await.unwrap();
    write(&writable, &key("s"), &[said(1, "Hello.")]).await;
    let whole = exported(&writable, &key("s")).await;
    // This is what a crash leaves, once it is backed up without the log's index.
    let (crashed, copy) = place();
    for suffix in ["", "-wal"] {
        let name = |path: &Path| format!("{}{suffix}", path.display());
        let copied = std::process::Command::new("cp").args([name(&path), name(&copy)]).status();
        assert!(copied.unwrap().success());
    }
    writable.close().await;

    for (folder, path) in [(folder, path), (crashed, copy)] {
        let before = files(folder.path());
        let store = SqliteStore::open_read_only(&path).await.unwrap();
        assert_eq!(exported(&store, &key("s")).await, whole);
        assert_eq!(store.search(&Search::new("hello")).await.unwrap().len(), 1);
        assert_says(refused!(store.open(&key("s")).await, Unavailable), "read-only");
        refused!(store.delete(&key("s")).await, Unavailable);
        store.close().await;
        assert!(files(folder.path()) == before);
    }
}

#[tokio::test]
async fn an_older_format_is_read_and_stays_as_it_is() {
    let (folder, path) = place();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/format-1");
    fs::copy(released.join("sessions.sqlite3"), &path).unwrap();
    let before = files(folder.path());
    let store = SqliteStore::open_read_only(&path).await.unwrap();
    let read = log(&store, &key("s")).await;
    store.close().await;
    assert!(files(folder.path()) == before);
    assert_eq!(read, log(&SqliteStore::open(&path).await.unwrap(), &key("s")).await);
}

#[tokio::test]
async fn a_writer_is_followed_if_it_was_there_first_and_else_noticed() {
    let (_folder, path) = place();
    let writable = SqliteStore::open(&path).await.unwrap();
    let following = SqliteStore::open_read_only(&path).await.unwrap();
    write(&writable, &key("s"), &[said(1, "Hello.")]).await;
    assert_eq!(log(&following, &key("s")).await.len(), 1);
    following.close().await;
    writable.close().await;

    let early = SqliteStore::open_read_only(&path).await.unwrap();
    let writable = SqliteStore::open(&path).await.unwrap();
    write(&writable, &key("s"), &[said(2, &"Longer. ".repeat(9_000))]).await;
    writable.close().await;
    assert_says(refused!(early.state(&key("s")).await, Unavailable), "changed while it was read");
}

#[tokio::test]
async fn what_is_no_database_of_ours_is_named() {
    let (_folder, path) = place();
    assert_says(refused!(SqliteStore::open_read_only(&path).await, Unavailable), "cannot read");
    fs::write(&path, "notes").unwrap();
    assert_says(refused!(SqliteStore::open_read_only(&path).await, Incompatible), "not a SQLite");
}
