//! The bytes beside the log.

use adk_core::{
    file::{Blob, CHUNK_BYTES, copy_blobs},
    store::Commit,
};

use super::{
    Store,
    samples::{assert_holds, assert_says, bytes, key, log, refused, store_files},
};

pub async fn bytes_belong_to_one_session_and_go_with_it(one: Store<'_>, other: Store<'_>) {
    let contents = store_files(one, &key("s")).await;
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

pub async fn bytes_that_were_cut_off_are_stored_again(one: Store<'_>, other: Store<'_>) {
    let (content, writer) = (bytes(2 * CHUNK_BYTES), one.open(&key("s")).await.unwrap());
    let blob = Blob::of(&content);
    writer.put_chunk(blob.digest(), 0, content.slice(..CHUNK_BYTES)).await.unwrap();
    refused!(blob.read(other, &key("s")).await, Incompatible);
    blob.write(&*writer, &content).await.unwrap();
    assert!(blob.read(other, &key("s")).await.unwrap() == content);
}

pub async fn a_chunk_replaces_the_one_that_is_there(one: Store<'_>, other: Store<'_>) {
    let (blob, writer) = (Blob::of(b"any"), one.open(&key("s")).await.unwrap());
    for length in [5, 3] {
        writer.put_chunk(blob.digest(), 0, bytes(length)).await.unwrap();
    }
    assert_eq!(other.chunk(&key("s"), blob.digest(), 0).await, Ok(Some(bytes(3))));
}

pub async fn a_store_without_files_refuses_them(one: Store<'_>, _: Store<'_>) {
    let (content, writer) = (bytes(3), one.open(&key("s")).await.unwrap());
    refused!(Blob::of(&content).write(&*writer, &content).await, Invalid);
}
