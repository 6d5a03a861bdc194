//! Reads a database of google-adk's `SqliteSessionService`.

mod content;
mod conversation;
mod turns;

use std::{error::Error, path::Path};

use adk_core::{SessionKey, State, json::parse_json};
use rusqlite::{Connection, OptionalExtension, Params};
use serde_json::Value;

use self::conversation::Original;
use super::{Found, Incoming, Sink};
use crate::{row, sqlite::snapshot};

const SESSIONS: &str = "SELECT app_name, user_id, id FROM sessions ORDER BY app_name, user_id, id";

/// This is the order in which google-adk reads them.
const EVENTS: &str = "SELECT event_data, timestamp FROM events
    WHERE app_name = ? AND user_id = ? AND session_id = ? ORDER BY timestamp, rowid";

/// Each kind of row that no session leads to, and how to count it.
const STRAYS: [(&str, &str); 3] = [
    (
        "events",
        "events WHERE (app_name, user_id, session_id) NOT IN (SELECT app_name, user_id, id FROM sessions)",
    ),
    (
        "states of users",
        "user_states WHERE state <> '{}' AND (app_name, user_id) NOT IN (SELECT app_name, user_id FROM sessions)",
    ),
    (
        "states of apps",
        "app_states WHERE state <> '{}' AND app_name NOT IN (SELECT app_name FROM sessions)",
    ),
];

pub(super) fn read(path: &Path, sink: Sink<'_>) -> Result<(), String> {
    let folder = snapshot::take(path).map_err(|error| error.to_string())?;
    let damaged = |error| format!("it is damaged: {error}");
    let database = Connection::open(folder.path().join(snapshot::NAME)).map_err(damaged)?;
    recognise(&database).map_err(damaged)?.map_or(Ok(()), Err)?;

    let keys: Vec<SessionKey> = (database.prepare(SESSIONS))
        .and_then(|mut select| {
            let text = |row: &rusqlite::Row<'_>, column: usize| row.get::<_, String>(column);
            let rows = select.query_map([], |row| {
                Ok(SessionKey::new(text(row, 0)?, text(row, 1)?, text(row, 2)?))
            });
            rows?.collect()
        })
        .map_err(damaged)?;
    for key in keys {
        sink(match session(&database, &key) {
            Ok(session) => Found::Session(session),
            Err(error) => Found::Unusable(format!("{key}: {error}")),
        })?;
    }
    for (kind, rows) in STRAYS {
        let count =
            database.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0));
        if let count @ 1i64.. = count.map_err(damaged)? {
            sink(Found::Note(format!("{kind} that belong to no session were left out: {count}")))?;
        }
    }
    Ok(())
}

/// Returns the reason why the database cannot be imported, if there is one.
fn recognise(database: &Connection) -> rusqlite::Result<Option<String>> {
    let count = |sql| database.query_row(sql, [], |row| row.get::<_, i64>(0));
    let tables = count(
        "SELECT count(*) FROM sqlite_schema
         WHERE type = 'table' AND name IN ('sessions', 'events', 'app_states', 'user_states')",
    )?;
    let columns = count(
        "SELECT count(*) FROM pragma_table_info('events')
         WHERE (name, type) IN (VALUES ('event_data', 'TEXT'), ('timestamp', 'REAL'))",
    )?;
    let why = match (tables, columns) {
        (4, 2) => return Ok(None),
        (4, _) => {
            "it has the tables of google-adk's DatabaseSessionService, and only those of its \
             SqliteSessionService can be read"
        }
        _ => "it is a SQLite database, but not one of google-adk's sessions",
    };
    Ok(Some(why.into()))
}

fn session(database: &Connection, key: &SessionKey) -> Result<Incoming, Box<dyn Error>> {
    let SessionKey { app, user, id, .. } = key;
    let mut originals = Vec::new();
    let mut bytes = 0;
    let mut select = database.prepare_cached(EVENTS)?;
    let mut rows = select.query([app, user, id])?;
    while let Some(row) = rows.next()? {
        let text: String = row.get(0)?;
        bytes += text.len();
        row::check_size(bytes)?;
        originals.push(Original::new(text, milliseconds(row.get(1)?)));
    }

    let (own, updated): (String, f64) = database.query_row(
        "SELECT state, update_time FROM sessions WHERE app_name = ? AND user_id = ? AND id = ?",
        [app, user, id],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    let (events, notes) = conversation::convert(originals, parse(&own)?, milliseconds(updated));
    let mut state = shared(database, "app:", "app_states WHERE app_name = ?", [app])?;
    let users = "user_states WHERE app_name = ? AND user_id = ?";
    state.extend(shared(database, "user:", users, [app, user])?);
    let (keys, blobs) = Default::default();
    Ok(Incoming { key: key.clone(), events, state, keys, blobs, notes })
}

fn shared(
    database: &Connection,
    prefix: &str,
    row: &str,
    params: impl Params,
) -> Result<State, Box<dyn Error>> {
    let select = format!("SELECT state FROM {row}");
    let text: Option<String> = database.query_row(&select, params, |row| row.get(0)).optional()?;
    let state = text.map_or(Ok(State::new()), |text| parse(&text))?;
    Ok(state.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)).collect())
}

fn parse(state: &str) -> Result<State, String> {
    match parse_json(state) {
        Ok(Value::Object(values)) => Ok(values.into_iter().collect()),
        Ok(_) => Err("its state is not a JSON object".into()),
        Err(error) => Err(format!("its state is not a JSON object: {error}")),
    }
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1000.0) as u64
}
