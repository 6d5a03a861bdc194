//! Each test here runs itself again in other processes, which play the part at its top.

use std::{
    fs,
    io::{Read, stdin},
};

use adk_core::{
    SessionStore, StoreError,
    store::{Commit, SessionFilter, Signal},
};
use adk_session::SqliteStore;

use super::place;
use crate::{
    assert_says, key, log, next_signal, refused, said,
    twin::{Twin, as_child},
    write,
};

#[tokio::test]
async fn eight_processes_open_one_new_database_at_once() {
    if let Some(path) = as_child() {
        println!("ready");
        stdin().read_to_end(&mut Vec::new()).unwrap();
        let store = SqliteStore::open(path).await.unwrap();
        write(&store, &key(&std::process::id().to_string()), &[said(1, "Hello.")]).await;
        return store.close().await;
    }
    for _ in 0..10 {
        let (folder, _) = place();
        let path = folder.path().join("new/db");
        let mut twins: Vec<_> = (0..8).map(|_| Twin::start(&path, &[])).collect();
        twins.iter_mut().for_each(|twin| twin.wait_for("ready"));
        twins.iter_mut().for_each(|twin| drop(twin.0.stdin.take()));
        twins.into_iter().for_each(Twin::assert_passes);

        let store = SqliteStore::open(&path).await.unwrap();
        let sessions = store.list(&SessionFilter::default()).await.unwrap();
        assert_eq!(sessions.iter().map(|session| session.events).collect::<Vec<_>>(), [1; 8]);
    }
}

#[tokio::test]
async fn a_killed_writer_frees_the_session_at_once_and_loses_nothing() {
    if let Some(path) = as_child() {
        let writer = SqliteStore::open(path).await.unwrap().open(&key("s")).await.unwrap();
        for seq in 1.. {
            writer.append(&[said(seq, "More.")], Commit::Written).await.unwrap();
            println!("stored {seq}.");
        }
    }
    let (_folder, path) = place();
    let mut twin = Twin::start(&path, &[]);
    twin.wait_for("stored 50.");
    let store = SqliteStore::open(&path).await.unwrap();
    refused!(store.open(&key("s")).await, Conflict);

    drop(twin);

    refused!(store.post(&key("s"), Signal::Cancel).await, Idle);
    let writer = store.open(&key("s")).await.unwrap();
    let events = writer.info().events;
    assert!(events >= 50);
    assert!(log(&store, &key("s")).await.iter().map(|event| event.seq).eq(1..=events));
    writer.append(&[said(events + 1, "Mine now.")], Commit::Synced).await.unwrap();
}

#[tokio::test]
async fn signals_cross_processes() {
    let signals = [Signal::Steer("Shorter.".into()), Signal::Cancel];
    if let Some(path) = as_child() {
        let writer = SqliteStore::open(path).await.unwrap().open(&key("s")).await.unwrap();
        println!("ready");
        return assert_eq!([next_signal(&*writer).await, next_signal(&*writer).await], signals);
    }
    let (_folder, path) = place();
    let mut twin = Twin::start(&path, &[]);
    twin.wait_for("ready");
    let store = SqliteStore::open(&path).await.unwrap();
    for signal in signals {
        store.post(&key("s"), signal).await.unwrap();
    }
    twin.assert_passes();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_read_only_place_is_named_with_the_fix() {
    if let Some(path) = as_child() {
        for path in [path.with_file_name("new"), path.with_file_name("folder/new"), path] {
            let error = refused!(SqliteStore::open(path).await, Unavailable);
            assert_says(error.to_string().to_lowercase(), "read-only");
            assert_says(error, "a folder that you may write to");
        }
        return;
    }
    let (folder, path) = place();
    SqliteStore::open(&path).await.unwrap().close().await;
    let folder = folder.path().to_str().unwrap();
    Twin::start(&path, &["bwrap", "--dev-bind", "/", "/", "--ro-bind", folder, folder])
        .assert_passes();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_full_disk_is_named_and_loses_nothing_that_was_committed() {
    let Some(path) = as_child() else {
        let (folder, path) = place();
        let folder = folder.path().to_str().unwrap();
        let small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", folder];
        return Twin::start(&path, &small_disk).assert_passes();
    };
    let ballast = path.with_file_name("ballast");
    fs::write(&ballast, vec![1; 3_000_000]).unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    let writer = store.open(&key("s")).await.unwrap();
    let mut committed = Vec::new();
    let (last, error) = loop {
        let event = [said(committed.len() as u64 + 1, &"x".repeat(9_000))];
        match writer.append(&event, Commit::Synced).await {
            Ok(()) => committed.extend(event),
            error => break (event, refused!(error, Full)),
        }
    };
    assert_says(error, "free some space");
    assert!(committed.len() > 5);
    refused!(writer.save_checkpoint("c", vec![1; 99_000]).await, Full);
    assert_eq!(log(&store, &key("s")).await, committed);
    drop(writer);
    store.close().await;

    // Whatever a later start finds, it is the data or the same explanation.
    fs::write(path.with_file_name("rest"), vec![1; 4_000_000]).unwrap_err();
    refused!(SqliteStore::open(path.with_file_name("new")).await, Full);
    match SqliteStore::open(&path).await {
        Ok(store) => assert_eq!(log(&store, &key("s")).await, committed),
        Err(error) => assert!(matches!(error, StoreError::Full(_)), "{error}"),
    }

    fs::remove_file(ballast).unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    assert_eq!(log(&store, &key("s")).await, committed);
    write(&store, &key("s"), &last).await;
}
