//! Events, sessions and assertions that the rules share with the kit's other tests of stores.

use std::{fmt::Debug, sync::Arc, time::Duration};

use adk_core::{
    Effect, Event, EventKind, File, Message, Outcome, SessionKey, SessionStore, State, Status,
    ToolCall,
    event::{Input, Record, Started},
    file::{Blob, Bytes, CHUNK_BYTES, FileChanges, SessionFiles},
    store::{Commit, Query, SessionWriter, Signal},
};
use serde_json::{Value, json};

use super::Store;

/// Only a test that is failing waits this long.
pub const LONG: Duration = Duration::from_secs(120);

pub fn key(id: &str) -> SessionKey {
    SessionKey::new("app", "ann", id)
}

pub fn state(values: Value) -> State {
    values.as_object().unwrap().clone().into_iter().collect()
}

pub fn said(seq: u64, text: &str) -> Arc<Event> {
    Arc::new(Event::new(seq, EventKind::Input(Input::new(Message::user(text)))))
}

pub fn set(seq: u64, values: Value) -> Arc<Event> {
    Arc::new(Event::new(seq, EventKind::State).with_state(state(values)))
}

/// Appends events as a writer of their own.
pub async fn write(store: &dyn SessionStore, key: &SessionKey, events: &[Arc<Event>]) {
    let writer = store.open(key).await.unwrap();
    writer.append(events, Commit::Synced).await.unwrap();
    writer.close().await;
}

pub async fn log(store: &dyn SessionStore, key: &SessionKey) -> Vec<Arc<Event>> {
    store.read(key, Query::all()).await.unwrap()
}

pub async fn next_signal(writer: &dyn SessionWriter) -> Signal {
    tokio::time::timeout(LONG, writer.receive()).await.expect("no signal came")
}

#[track_caller]
pub fn assert_says(text: impl ToString + Debug, words: &str) {
    assert!(text.to_string().contains(words), "{text:?} does not say {words:?}");
}

/// Asserts that a result is the given kind of `StoreError`, and returns the error.
#[doc(hidden)]
#[macro_export]
macro_rules! __refused {
    ($result:expr, $kind:ident) => {
        match $result.map(drop) {
            Err(error @ adk_core::StoreError::$kind(_)) => error,
            other => panic!("expected {}, and got {other:?}", stringify!($kind)),
        }
    };
}
pub use __refused as refused;

/// Makes a log whose events all happened at the time 10.
pub fn dated(kinds: impl IntoIterator<Item = EventKind>) -> Vec<Arc<Event>> {
    let date = |(kind, seq)| {
        let mut event = Event::new(seq, kind);
        event.time_ms = 10;
        Arc::new(event)
    };
    kinds.into_iter().zip(1..).map(date).collect()
}

pub fn input(detached: bool) -> EventKind {
    let mut input = Input::new(Message::user("Go."));
    input.detached = detached;
    EventKind::Input(input)
}

pub fn ended(status: Status, due_ms: Option<u64>) -> EventKind {
    let mut outcome = Outcome::new(status);
    outcome.due_ms = due_ms;
    EventKind::Ended(outcome)
}

pub fn call() -> ToolCall {
    ToolCall::new("c", "send", "{}")
}

pub fn started(effect: Effect) -> EventKind {
    EventKind::Started(Started::new(call(), "signature".into(), effect))
}

pub fn bytes(length: usize) -> Bytes {
    (0..length).map(|index| (index % 251) as u8).collect()
}

/// Stores a file of more than one chunk, an empty one, and a record's private bytes.
pub async fn store_files(store: Store<'_>, key: &SessionKey) -> Vec<Bytes> {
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

pub async fn assert_holds(store: Store<'_>, key: &SessionKey, contents: &[Bytes]) {
    let files = SessionFiles::read(store, key).await.unwrap();
    assert_eq!(files.list().map(File::name).collect::<Vec<_>>(), ["empty", "é/a.bin"]);
    for content in contents {
        assert!(Blob::of(content).read(store, key).await.unwrap() == content);
    }
}

/// The fields of events that this version cannot read, each with the word that is new to it.
pub const UNKNOWN: [(&str, &str); 7] = [
    (r#""type":"teleported","far":1.50e3,"big":123456789012345678901234567890"#, "teleported"),
    (r#" "type" : "wished", "to":"\u00e9\/", "state":{"k":1}"#, "wished"),
    (r#""type":"odd","x":{"$serde_json::private::RawValue":1}"#, "odd"),
    (
        r#""type":"input","invocation":"i","message":{"role":"user","parts":[{"text":"a"},{"smell":{}}]}"#,
        "smell",
    ),
    (r#""type":"ended","status":"asleep""#, "asleep"),
    (r#""type":"ended","status":"failed","reason":"eclipse""#, "eclipse"),
    (
        r#""type":"receipt","result":{"call":"c","name":"n","content":1},"status":"mislaid""#,
        "mislaid",
    ),
];

pub const UNKNOWN_FIELDS: &str = r#""mood":1.50,"type":"input","invocation":"i","message":{"role":"user","tone":"warm","parts":[{"text":"Hi."}]}"#;

pub fn line(seq: u64, fields: &str) -> String {
    format!(r#"{{"seq":{seq},"time_ms":5,{fields}}}"#)
}
