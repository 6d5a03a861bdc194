use std::sync::Arc;

use adk_core::{
    Event, EventKind, MemoryStore, SessionStore, StoreError, event::Record, store::SessionFilter,
};
use adk_session::{SqliteStore, TransferError, export, import};
use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use crate::{assert_says, exported, key, load, log, said, set, state, write};

/// Returns the export of a small session.
async fn sample(id: &str) -> String {
    let store = MemoryStore::new();
    write(&store, &key(id), &[said(1, "Héllo 🦀\n"), set(2, json!({"k": 1, "user:k": 2}))]).await;
    exported(&store, &key(id)).await
}

async fn ids(store: &MemoryStore) -> Vec<String> {
    let sessions = store.list(&SessionFilter::default()).await.unwrap();
    let mut ids: Vec<_> = sessions.into_iter().map(|session| session.key.id).collect();
    ids.sort();
    ids
}

#[tokio::test]
async fn an_export_round_trips_whole() {
    let (source, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    let record =
        |seq| Event::new(seq, EventKind::Record(Record::new("t", "c", json!(["\0", 0.1]))));
    let mut events = vec![said(1, "Hello."), set(2, json!({"k": null, "user:k": 1, "app:k": 2}))];
    events.extend((3..=600).map(record).map(Arc::new));
    write(&source, &key("s"), &events).await;
    let _in_use = source.open(&key("s")).await.unwrap();
    let text = exported(&source, &key("s")).await;

    let target = SqliteStore::open(folder.path().join("db")).await.unwrap();
    assert_eq!(load(&target, &text).await.unwrap().to_string(), "imported 1 session");

    assert_eq!(log(&target, &key("s")).await, events);
    assert_eq!(target.state(&key("s")).await, source.state(&key("s")).await);
    assert_eq!(exported(&target, &key("s")).await, text);
}

#[tokio::test]
async fn shared_state_comes_along_and_never_replaces_the_stores() {
    let (source, target) = (MemoryStore::new(), MemoryStore::new());
    write(&source, &key("s"), &[set(1, json!({"user:old": 1, "app:both": 1}))]).await;
    write(&source, &key("t"), &[set(1, json!({"user:old": 2, "user:new": 2}))]).await;
    write(&target, &key("u"), &[set(1, json!({"app:both": 3}))]).await;
    let text = exported(&source, &key("s")).await;

    assert_says(load(&target, &text).await.unwrap(), r#"other values for ["app:both"]"#);

    let expected = state(json!({"user:old": 2, "user:new": 2, "app:both": 3}));
    assert_eq!(target.state(&key("s")).await.unwrap(), expected);
    assert_eq!(load(&target, &text).await.unwrap().unchanged, [key("s")]);
}

#[tokio::test]
async fn a_repeated_import_changes_nothing_even_after_more_turns() {
    let (store, text) = (MemoryStore::new(), sample("s").await);
    // An import that was interrupted can leave a session without events.
    drop(store.open(&key("s")).await.unwrap());
    assert_eq!(load(&store, &text).await.unwrap().imported, [key("s")]);
    write(&store, &key("s"), &[set(3, json!({"user:k": 3}))]).await;
    let before = exported(&store, &key("s")).await;
    let _in_use = store.open(&key("s")).await.unwrap();

    let report = load(&store, &text).await.unwrap();

    assert_eq!(report.to_string(), "imported 0 sessions, 1 already there");
    assert_eq!(exported(&store, &key("s")).await, before);
}

#[tokio::test]
async fn a_session_without_events_is_imported_once() {
    for shared in [json!({}), json!({"app:k": 1})] {
        let (source, target) = (MemoryStore::new(), MemoryStore::new());
        write(&source, &key("t"), &[set(1, shared.clone())]).await;
        write(&source, &key("s"), &[]).await;
        let text = exported(&source, &key("s")).await;
        assert_eq!(load(&target, &text).await.unwrap().imported, [key("s")]);
        assert_eq!(load(&target, &text).await.unwrap().unchanged, [key("s")]);
        assert_eq!(target.state(&key("s")).await.unwrap(), state(shared));
    }
}

#[tokio::test]
async fn a_different_or_busy_session_of_the_same_name_is_kept_and_the_rest_are_imported() {
    let (store, own) = (MemoryStore::new(), [said(1, "Another talk.")]);
    write(&store, &key("a"), &own).await;
    let _in_use = store.open(&key("b")).await.unwrap();

    let joined = [sample("a").await, sample("b").await, sample("c").await].concat();
    let report = load(&store, joined).await.unwrap();

    assert!(!report.is_complete());
    assert_says(&report.failures[0], "a different session");
    assert_says(&report.failures[1], "in use");
    assert_eq!(report.imported, [key("c")]);
    assert_eq!(log(&store, &key("a")).await, own);
}

#[tokio::test]
async fn an_export_is_read_however_it_was_saved() {
    let text = sample("s").await;
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    for bytes in [
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        text.trim_end().into(),
        format!("\n{}", text.replace('\n', " \n\n")).into(),
    ] {
        let store = MemoryStore::new();
        assert_eq!(load(&store, bytes).await.unwrap().imported, [key("s")]);
        assert_eq!(exported(&store, &key("s")).await, text);
    }
}

#[tokio::test]
async fn an_export_is_read_from_a_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    let (source, target) = (MemoryStore::new(), MemoryStore::new());
    write(&source, &key("s"), &[said(1, "Hello.")]).await;
    export(&source, &key("s"), writer).await.unwrap();
    let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
    assert_eq!(import(&target, path).await.unwrap().imported, [key("s")]);
}

#[tokio::test]
async fn a_damaged_session_is_named_leaves_nothing_and_spares_its_neighbours() {
    let text = sample("b").await;
    let without = |number| {
        let kept = text.split_inclusive('\n').enumerate().filter(|(index, _)| *index != number);
        kept.map(|(_, line)| line).collect::<String>()
    };
    let deep = format!(r#""k":{}1{}"#, "[".repeat(101), "]".repeat(101));
    for (damaged, words) in [
        (without(0), "line 5 cannot be used"),
        (without(1), "where event 1 should be"),
        (without(2), "cut short"),
        (without(3), "cut short"),
        (text.replace(r#""input""#, r#""\u001b[2J""#), "line 6 cannot be used"),
        (text.replace(r#""version":2"#, r#""version":3"#), "format version 3"),
        (text.replace(r#""id":"b""#, r#""id":"""#), "1 to 256 bytes"),
        (text.replace(r#""k":1"#, &deep), "100 deep"),
    ] {
        let store = MemoryStore::new();
        let report =
            load(&store, [sample("a").await, damaged, sample("c").await].concat()).await.unwrap();
        assert_says(&report, "imported 2 sessions, 1 not imported");
        assert_says(&report, words);
        assert!(!report.to_string().contains('\u{1b}'));
        assert_eq!(ids(&store).await, ["a", "c"]);
    }
}

#[tokio::test]
async fn a_file_of_another_kind_is_refused_with_the_reason() {
    let (store, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    let newer = sample("s").await.replace(r#""version":2"#, r#""version":3"#);
    for (text, words) in [("", "empty"), ("{}", "neither"), ("a,b\n", "neither"), (&newer, "newer")]
    {
        assert_says(load(&store, text).await.unwrap_err(), words);
    }
    let path = |name| folder.path().join(name);
    let _ours = SqliteStore::open(path("ours")).await.unwrap();
    SqliteStore::open(path("closed")).await.unwrap().close().await;
    rusqlite::Connection::open(path("other")).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    for (name, words) in [
        ("", "folder"),
        ("missing", "No such file"),
        ("ours", "export its sessions"),
        ("closed", "export its sessions"),
        ("other", "not one of google-adk's"),
    ] {
        assert_says(import(&store, path(name)).await.unwrap_err(), words);
    }
    assert!(ids(&store).await.is_empty());
}

#[tokio::test]
async fn an_export_that_fails_says_so() {
    let (store, mut out) = (MemoryStore::new(), Vec::new());
    let missing = export(&store, &key("s"), &mut out).await;
    assert!(
        matches!(missing, Err(TransferError::Store(StoreError::NotFound(_)))) && out.is_empty()
    );
    write(&store, &key("s"), &[said(1, "Hello.")]).await;
    assert!(matches!(
        export(&store, &key("s"), &mut [0; 9][..]).await,
        Err(TransferError::Write(_))
    ));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_mangled_export_arrives_whole_or_not_at_all(
        changes in vec((any::<Index>(), any::<u8>()), 0..3),
        cut in proptest::option::of(any::<Index>()),
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut bytes = sample("s").await.into_bytes();
            for (place, byte) in changes {
                *place.get_mut(&mut bytes) = byte;
            }
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            let store = MemoryStore::new();
            let imported = load(&store, bytes).await.map_or(0, |report| report.imported.len());
            let sessions = store.list(&SessionFilter::default()).await.unwrap();
            assert_eq!(sessions.len(), imported);
            assert!(sessions.iter().all(|session| session.events >= 2));
        });
    }
}
