//! The session stores: their one contract, what is particular to each, and moving between them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod caching;
mod contract;
mod indexing;
mod migration;
mod postgres;
mod released;
mod sqlite;
mod transfer;
mod twin;
mod unreadable;

use std::{collections::BTreeMap, fmt::Debug, fs, path::Path, sync::Arc, time::Duration};

use adk_core::{
    Event, EventKind, Message, SessionKey, SessionStore, State,
    event::Input,
    store::{Commit, Query, SessionWriter, Signal},
};
use adk_session::{ImportReport, TransferError};
use serde_json::Value;

/// Only a test that is failing waits this long.
const LONG: Duration = Duration::from_secs(120);

fn key(id: &str) -> SessionKey {
    SessionKey::new("app", "ann", id)
}

fn state(values: Value) -> State {
    values.as_object().unwrap().clone().into_iter().collect()
}

fn said(seq: u64, text: &str) -> Arc<Event> {
    Arc::new(Event::new(seq, EventKind::Input(Input::new(Message::user(text)))))
}

fn set(seq: u64, values: Value) -> Arc<Event> {
    Arc::new(Event::new(seq, EventKind::State).with_state(state(values)))
}

/// Appends events as a writer of their own.
async fn write(store: &dyn SessionStore, key: &SessionKey, events: &[Arc<Event>]) {
    let writer = store.open(key).await.unwrap();
    writer.append(events, Commit::Synced).await.unwrap();
    writer.close().await;
}

async fn log(store: &dyn SessionStore, key: &SessionKey) -> Vec<Arc<Event>> {
    store.read(key, Query::all()).await.unwrap()
}

async fn exported(store: &dyn SessionStore, key: &SessionKey) -> String {
    let mut bytes = Vec::new();
    adk_session::export(store, key, &mut bytes).await.unwrap();
    String::from_utf8(bytes).unwrap()
}

async fn load(
    store: &dyn SessionStore,
    bytes: impl AsRef<[u8]>,
) -> Result<ImportReport, TransferError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    adk_session::import(store, &file).await
}

async fn next_signal(writer: &dyn SessionWriter) -> Signal {
    tokio::time::timeout(LONG, writer.receive()).await.expect("no signal came")
}

/// Returns the name and the bytes of each file in a folder.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|file| {
            (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap_or_default())
        })
        .collect()
}

#[track_caller]
fn assert_says(text: impl ToString + Debug, words: &str) {
    assert!(text.to_string().contains(words), "{text:?} does not say {words:?}");
}

/// Asserts that a result is the given kind of `StoreError`, and returns the error.
macro_rules! refused {
    ($result:expr, $kind:ident) => {
        match $result.map(drop) {
            Err(error @ adk_core::StoreError::$kind(_)) => error,
            other => panic!("expected {}, and got {other:?}", stringify!($kind)),
        }
    };
}
use refused;
