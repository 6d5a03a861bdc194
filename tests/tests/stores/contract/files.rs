//! The bytes beside the log.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, File, MemoryStore, SessionKey,
    event::Record,
    file::{Blob, Bytes, CHUNK_BYTES, FileChanges, SessionFiles, copy_blobs},
    store::{Commit, SessionFilter},
};
use serde_json::json;

use super::Store;
use crate::{assert_says, exported, key, load, log, refused};

fn bytes(length: usize) -> Bytes {
    (0..length).map(|index| (index % 251) as u8).collect()
}

/// Stores a file of more than one chunk, an empty one, and a record's private bytes.
async fn fill(store: Store<'_>, key: &SessionKey) -> Vec<Bytes> {
    let contents = vec![bytes(CHUNK_BYTES + 1), bytes(0), bytes(3)];
    let writer = store.open(key).await.unwrap();
    for content in &contents {
        Blob::of(content).write(&*writer, content).await.unwrap();
    }
    let (mut changes, mut record) = (FileChanges::default(), Record::new("tool", "c", json!(1)));
    changes.saved = [("é/a.bin", 0), ("empty", 1)]
        .map(|(name, i)| File::new(name, contents[i].clone()).unwrap())
        .into();
    record.blobs.push(Blob::of(&contents[2]));
    let events =
        [Event::new(1, EventKind::Files(changes)), Event::new(2, EventKind::Record(record))];
    writer.append(&events.map(Arc::new), Commit::Synced).await.unwrap();
    writer.close().await;
    contents
}

async fn assert_holds(store: Store<'_>, key: &SessionKey, contents: &[Bytes]) {
    let files = SessionFiles::read(store, key).await.unwrap();
    assert_eq!(files.list().map(File::name).collect::<Vec<_>>(), ["empty", "é/a.bin"]);
    for content in contents {
        assert!(Blob::of(content).read(store, key).await.unwrap() == content);
    }
}

pub(super) async fn bytes_belong_to_one_session_and_go_with_it(one: Store<'_>, other: Store<'_>) {
    let contents = fill(one, &key("s")).await;
    assert_holds(other, &key("s"), &contents).await;
    let blob = Blob::of(&contents[0]);
    refused!(blob.read(other, &key("copy")).await, NotFound);

    let copy = other.open(&key("copy")).await.unwrap();
    assert!(!copy.has_chunk(blob.digest(), 1).await.unwrap());
    let events = log(other, &key("s")).await;
    copy_blobs(other, &key("s"), &events, &*copy).await.unwrap();
    assert!(copy.has_chunk(blob.digest(), 1).await.unwrap());
    copy.append(&events, Commit::Synced).await.unwrap();

    one.delete(&key("s")).await.unwrap();
    let _again = one.open(&key("s")).await.unwrap();
    assert_says(refused!(blob.read(one, &key("s")).await, Incompatible), "missing");
    assert_holds(one, &key("copy"), &contents).await;
}

pub(super) async fn bytes_that_were_cut_off_are_stored_again(one: Store<'_>, other: Store<'_>) {
    let (content, writer) = (bytes(2 * CHUNK_BYTES), one.open(&key("s")).await.unwrap());
    let blob = Blob::of(&content);
    writer.put_chunk(blob.digest(), 0, content.slice(..CHUNK_BYTES)).await.unwrap();
    refused!(blob.read(other, &key("s")).await, Incompatible);
    blob.write(&*writer, &content).await.unwrap();
    assert!(blob.read(other, &key("s")).await.unwrap() == content);
}

pub(super) async fn an_export_carries_files_and_an_import_checks_them(
    one: Store<'_>,
    other: Store<'_>,
) {
    let source = MemoryStore::new();
    let contents = fill(&source, &key("s")).await;
    let text = exported(&source, &key("s")).await;
    let cut: String = text.split_inclusive('\n').filter(|l| !l.contains(r#""chunk":1"#)).collect();
    for (broken, why) in [(cut, "missing"), (text.replace(r#":"AAEC""#, r#":"AAAA""#), "damaged")] {
        assert_says(load(one, broken).await.unwrap().failures.join(""), why);
        assert!(one.list(&SessionFilter::default()).await.unwrap().is_empty());
    }
    assert_eq!(load(one, &text).await.unwrap().to_string(), "imported 1 session");
    assert_holds(other, &key("s"), &contents).await;
    assert!(exported(other, &key("s")).await == text);
}

pub(super) async fn damaged_bytes_are_noticed_and_the_rest_still_moves(
    one: Store<'_>,
    other: Store<'_>,
) {
    let contents = fill(one, &key("s")).await;
    let (blob, writer) = (Blob::of(&contents[0]), one.open(&key("s")).await.unwrap());
    writer.put_chunk(blob.digest(), 0, vec![0; CHUNK_BYTES].into()).await.unwrap();
    assert_says(refused!(blob.read(other, &key("s")).await, Incompatible), "damaged");
    let copy = MemoryStore::new();
    let report = load(&copy, exported(other, &key("s")).await).await.unwrap();
    assert_says(report.notes.join(""), blob.digest());
    assert_holds(&copy, &key("s"), &contents[1..]).await;
}
