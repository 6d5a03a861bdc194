//! Databases in the layout of google-adk, as files.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use adk_core::{MemoryStore, SessionStore};
use adk_session::import;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::google::{model, user};
use crate::{assert_says, files, key, log, state};

/// Makes a database whose one session, `s`, has these events, and returns it still open.
pub(super) fn database(folder: &Path, mode: &str, events: &[Value]) -> (Connection, PathBuf) {
    let path = folder.join("google.db");
    let connection = Connection::open(&path).unwrap();
    let tables = format!(
        "PRAGMA journal_mode = {mode}; PRAGMA synchronous = OFF;
         CREATE TABLE app_states (app_name, state);
         CREATE TABLE user_states (app_name, user_id, state);
         CREATE TABLE sessions (app_name, user_id, id, state, update_time REAL);
         CREATE TABLE events (app_name, user_id, session_id, timestamp REAL, event_data TEXT);
         INSERT INTO sessions VALUES ('app', 'ann', 's', '{{}}', 1700000000.5)"
    );
    connection.execute_batch(&tables).unwrap();
    for event in events {
        let insert = "INSERT INTO events VALUES ('app', 'ann', 's', 1700000000.25, ?)";
        connection.execute(insert, params![event.to_string()]).unwrap();
    }
    (connection, path)
}

#[tokio::test]
async fn the_source_is_left_as_it_was_in_any_journal_mode() {
    for (mode, is_open) in [("DELETE", false), ("WAL", false), ("WAL", true)] {
        let (store, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
        let (connection, path) = database(folder.path(), mode, &[user("Hi."), model("Hello.")]);
        let _connection = is_open.then_some(connection);
        fs::set_permissions(&path, PermissionsExt::from_mode(0o444)).unwrap();
        let before = files(folder.path());

        assert_eq!(import(&store, &path).await.unwrap().imported, [key("s")]);
        assert_eq!(import(&store, &path).await.unwrap().unchanged, [key("s")]);

        assert_says(json!(log(&store, &key("s")).await), "Hello.");
        assert!(files(folder.path()) == before);
    }
}

#[tokio::test]
async fn state_is_what_google_adk_reads_and_not_only_what_events_wrote() {
    let (store, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    let mut reply = model("Hello.");
    reply["actions"] = json!({"state_delta": {"k": 1, "app:hits": 1, "temp:k": 1}});
    let (connection, path) = database(folder.path(), "DELETE", &[user("Hi."), reply]);
    let rows = r#"UPDATE sessions SET state = '{"k": 1, "initial": null}';
        INSERT INTO app_states VALUES ('app', '{"hits": 4}');
        INSERT INTO user_states VALUES ('app', 'ann', '{"name": "Zoë"}')"#;
    connection.execute_batch(rows).unwrap();

    assert_eq!(import(&store, &path).await.unwrap().to_string(), "imported 1 session");

    let expected = json!({"k": 1, "initial": null, "app:hits": 4, "user:name": "Zoë"});
    assert_eq!(store.state(&key("s")).await.unwrap(), state(expected));
    assert_eq!(log(&store, &key("s")).await[0].time_ms, 1_700_000_000_250);
}

#[tokio::test]
async fn whatever_cannot_be_carried_over_is_reported() {
    let (store, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    let (connection, path) = database(folder.path(), "DELETE", &[user("Hi."), json!("rubbish")]);
    let rows = r#"INSERT INTO sessions VALUES ('app', 'ann', '', '{}', 1), ('app', 'ann', 'b', '[', 1);
        INSERT INTO user_states VALUES ('app', 'bob', '{"k": 1}');
        INSERT INTO events VALUES ('app', 'ann', 'gone', 1, '{}')"#;
    connection.execute_batch(rows).unwrap();

    let report = import(&store, &path).await.unwrap();

    for words in [
        "imported 1 session, 2 not imported",
        "1 to 256 bytes",
        "not a JSON object",
        "unreadable events, which only an export shows: 1",
        "events that belong to no session were left out: 1",
        "states of users that belong to no session were left out: 1",
    ] {
        assert_says(&report, words);
    }
}

#[tokio::test]
async fn another_layout_or_a_damaged_file_is_refused() {
    let (store, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    let (connection, path) = database(folder.path(), "DELETE", &[]);
    connection.execute_batch("ALTER TABLE events DROP event_data").unwrap();
    assert_says(import(&store, &path).await.unwrap_err(), "DatabaseSessionService");
    fs::File::options().write(true).open(&path).unwrap().set_len(5000).unwrap();
    assert_says(import(&store, &path).await.unwrap_err(), "damaged");
}
