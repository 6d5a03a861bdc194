//! Files on their way out of one store and into another.

use adk_core::{
    MemoryStore,
    file::{Blob, CHUNK_BYTES},
    store::SessionFilter,
};
use adk_testing::rules::store::{
    Store,
    samples::{assert_holds, store_files},
};

use crate::{assert_says, exported, key, load, refused};

pub(super) async fn an_export_carries_files_and_an_import_checks_them(
    one: Store<'_>,
    other: Store<'_>,
) {
    let source = MemoryStore::new();
    let contents = store_files(&source, &key("s")).await;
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
    let contents = store_files(one, &key("s")).await;
    let (blob, writer) = (Blob::of(&contents[0]), one.open(&key("s")).await.unwrap());
    writer.put_chunk(blob.digest(), 0, vec![0; CHUNK_BYTES].into()).await.unwrap();
    assert_says(refused!(blob.read(other, &key("s")).await, Incompatible), "damaged");
    let copy = MemoryStore::new();
    let report = load(&copy, exported(other, &key("s")).await).await.unwrap();
    assert_says(report.notes.join(""), blob.digest());
    assert_holds(&copy, &key("s"), &contents[1..]).await;
}
