//! One file under several names. A test with a twin plays the twin's part at its top.

use std::{
    fs,
    io::{Read, stdin},
    path::Path,
    process::Command,
};

use adk_core::SessionStore;
use adk_session::SqliteStore;
use rusqlite::Connection;

use super::place;
use crate::{
    assert_says, key, log, refused, said,
    twin::{Twin, as_child},
    write,
};

async fn assert_in_use(path: &Path) {
    let error = refused!(SqliteStore::open(path).await, Unavailable);
    assert_says(&error, "in use under another name");
    assert!(!Path::new(&format!("{}-wal", path.display())).exists());
}

#[tokio::test]
async fn a_hard_link_is_refused_until_the_other_name_is_out_of_use() {
    let ((folder, path), (_other, same_name)) = (place(), place());
    let stores = [SqliteStore::open(&path).await.unwrap(), SqliteStore::open(&path).await.unwrap()];
    let events = [said(1, "Hello.")];
    write(&stores[0], &key("s"), &events).await;
    let links = [folder.path().join("link"), same_name];
    for (store, link) in stores.into_iter().zip(&links) {
        fs::hard_link(&path, link).unwrap();
        assert_in_use(link).await;
        store.close().await;
    }

    assert_eq!(log(&SqliteStore::open(&links[0]).await.unwrap(), &key("s")).await, events);
}

#[tokio::test]
async fn a_name_is_in_use_in_another_process_until_that_is_killed() {
    if let Some(path) = as_child() {
        let _store = SqliteStore::open(path).await.unwrap();
        println!("ready");
        return drop(stdin().read_to_end(&mut Vec::new()));
    }
    let (folder, path) = place();
    let mut twin = Twin::start(&path, &[]);
    twin.wait_for("ready");
    let link = folder.path().join("link");
    fs::hard_link(&path, &link).unwrap();
    assert_in_use(&link).await;
    drop(twin);
    SqliteStore::open(&link).await.unwrap();
}

#[tokio::test]
async fn a_program_that_locks_no_name_is_noticed_too() {
    let (folder, path) = place();
    SqliteStore::open(&path).await.unwrap().close().await;
    let older = Connection::open(&path).unwrap();
    older.execute_batch("DELETE FROM inbox").unwrap();
    fs::hard_link(&path, folder.path().join("link")).unwrap();

    assert_in_use(&folder.path().join("link")).await;
    SqliteStore::open(&path).await.unwrap();
}

#[tokio::test]
async fn only_one_of_two_names_that_arrive_together_is_let_in() {
    let (folder, path) = place();
    fs::write(&path, "").unwrap();
    let link = folder.path().join("link");
    fs::hard_link(&path, &link).unwrap();
    let (one, other) = tokio::join!(SqliteStore::open(&path), SqliteStore::open(&link));
    assert_ne!(one.is_ok(), other.is_ok(), "{one:?} {other:?}");
}

/// A connection that has lost its lock lets the next one to close delete the write-ahead log.
#[tokio::test]
async fn closing_or_refusing_a_store_takes_no_lock_from_other_connections() {
    if let Some(path) = as_child() {
        return SqliteStore::open(path).await.unwrap().close().await;
    }
    let (folder, path) = place();
    let store = SqliteStore::open(&path).await.unwrap();
    let own = Connection::open(&path).unwrap();
    own.execute_batch("DELETE FROM inbox").unwrap();
    fs::hard_link(&path, folder.path().join("link")).unwrap();
    assert_in_use(&folder.path().join("link")).await;
    store.close().await;

    Twin::start(&path, &[]).assert_passes();

    assert!(Path::new(&format!("{}-wal", path.display())).exists());
}

#[tokio::test]
async fn a_closed_store_leaves_no_descriptor_open() {
    let (_folder, path) = place();
    let descriptors = || {
        let all = fs::read_dir("/proc/self/fd").unwrap().flatten();
        all.filter(|entry| fs::read_link(entry.path()).is_ok_and(|file| file == path)).count()
    };
    let store = SqliteStore::open(&path).await.unwrap();
    assert!(descriptors() > 0);
    store.close().await;
    assert_eq!(descriptors(), 0);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_mounted_file_is_refused_or_warned_of_and_a_mounted_folder_is_the_same_name() {
    let ((folder, path), (mounts, _)) = (place(), place());
    let mounted = mounts.path().join(path.file_name().unwrap());
    let list = |from: &Path, to: &Path| {
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/", "--bind"]).args([from, to]);
        command
            .arg(adk_tests::home::program("adk"))
            .args(["sessions", "list", "--db"])
            .arg(&mounted);
        let output = command.output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let store = SqliteStore::open(&path).await.unwrap();
    write(&store, &key("visible"), &[said(1, "Hello.")]).await;
    let _writer = store.open(&key("visible")).await.unwrap();

    let (passed, text) = list(folder.path(), mounts.path());
    assert!(passed && text.contains("visible") && !text.contains("warning"), "{text}");
    let (passed, text) = list(&path, &mounted);
    assert!(!passed && text.contains("in use under another name"), "{text}");
    store.close().await;
    let (passed, text) = list(&path, &mounted);
    assert!(passed && text.contains("visible") && text.contains("mount its folder"), "{text}");
}
