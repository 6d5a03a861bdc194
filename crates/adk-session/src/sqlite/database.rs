//! The store's operations as blocking SQL.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use adk_core::{
    Event, Scope, SessionKey, State, StoreError,
    event::EVENT_READER,
    json::parse_json,
    store::{Commit, Query, Select, SessionFilter, SessionInfo, Signal},
};
use rusqlite::{
    Connection, MAIN_DB, OptionalExtension, Row, Rows, Transaction, TransactionBehavior, params,
};
use tokio::sync::{Mutex, mpsc};

use super::{
    check,
    fault::Fault,
    inbox::Inboxes,
    index,
    lock::SessionLock,
    name::NameLock,
    outline,
    read_only::{self, Reading},
    schema,
};
use crate::row::{self, OutlineColumns, integer};

pub(super) struct Database {
    pub(super) connection: Connection,
    /// This comes after the connection, so that it is dropped after it.
    _name: NameLock,
    read_only: Option<Reading>,
    path: PathBuf,
    locks: PathBuf,
    /// What the connection's commits currently survive.
    commit: Commit,
    pub(super) inboxes: Inboxes,
}

/// What a writer shows with each write.
pub(super) struct Fence {
    pub(super) row: i64,
    pub(super) epoch: i64,
    pub(super) info: SessionInfo,
}

pub(super) struct Opened {
    pub(super) fence: Arc<Fence>,
    pub(super) state: State,
    pub(super) inbox: Mutex<mpsc::Receiver<Signal>>,
    _lock: SessionLock,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        let (mut connection, _name, path) = schema::open(path)?;
        if let Err(fault) = index::catch_up_after_migration(&mut connection) {
            tracing::warn!("some older sessions cannot be searched yet: {}", fault.explain(&path));
        }
        Ok(Self::new(connection, _name, path, None))
    }

    pub(super) fn open_read_only(path: &Path) -> Result<Self, Fault> {
        let (connection, name, reading) = read_only::open(path)?;
        Ok(Self::new(connection, name, path.into(), Some(reading)))
    }

    fn new(
        connection: Connection,
        _name: NameLock,
        path: PathBuf,
        read_only: Option<Reading>,
    ) -> Self {
        let locks = schema::beside(&path, "-locks");
        let (commit, inboxes) = (Commit::Written, Inboxes::default());
        Self { connection, _name, read_only, path, locks, commit, inboxes }
    }

    /// Fails if what was just read may be wrong, because the file was written without our lock.
    pub(super) fn check_unchanged(&self) -> Result<(), Fault> {
        self.read_only.as_ref().map_or(Ok(()), Reading::check_unchanged)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Begins a write transaction whose commit survives what `commit` says.
    pub(super) fn begin(&mut self, commit: Commit) -> Result<(Transaction<'_>, &Path), Fault> {
        if self.commit != commit {
            self.connection.execute_batch(match commit {
                Commit::Written => "PRAGMA synchronous = NORMAL",
                Commit::Synced => "PRAGMA synchronous = FULL",
            })?;
            self.commit = commit;
        }
        let writing = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        Ok((writing, &self.locks))
    }

    pub(super) fn open_session(&mut self, key: SessionKey) -> Result<Opened, Fault> {
        let (writing, locks) = self.begin(Commit::Written)?;
        let new = SessionInfo::new(key.clone());
        let (now, format) = (integer(new.updated_ms), integer(row::VERSION));
        let (mut fence, keys) = writing
            .prepare_cached(
                "INSERT INTO sessions
                    (app, user, name, uid, epoch, events, updated_ms, format, checked_by)
                 VALUES (?1, ?2, ?3, ?4, 1, 0, ?5, ?6, ?7)
                 ON CONFLICT DO UPDATE SET epoch = epoch + 1, format = ?6,
                    checked = iif(checked_by = ?7, checked, 0), checked_by = ?7
                 RETURNING *",
            )?
            .query_row(
                params![key.app, key.user, key.id, new.uid, now, format, EVENT_READER],
                |row| Ok((fence(row)?, row.get::<_, Option<String>>("imported_keys")?)),
            )?;
        // A refusal drops the transaction, which takes the raised epoch back.
        let lock = SessionLock::take(locks, fence.row)?.ok_or(StoreError::Conflict(key))?;
        row::imported_keys(keys.as_deref())?;
        check::new_events(&writing, &fence)?;
        index::catch_up(&writing, fence.row)?;
        fence.info.outline = outline::current(&writing, fence.row)?;
        writing.prepare_cached("DELETE FROM inbox WHERE session = ?")?.execute([fence.row])?;
        let state = state(&writing, &fence.info.key)?;
        writing.commit()?;
        let inbox = Mutex::new(self.inboxes.open(&fence));
        Ok(Opened { fence: Arc::new(fence), state, inbox, _lock: lock })
    }

    pub(super) fn append(
        &mut self,
        fence: &Fence,
        events: &[Arc<Event>],
        commit: Commit,
    ) -> Result<(), Fault> {
        let bodies = row::bodies(events)?;
        let passages = adk_core::index::passages(&fence.info.key, events.iter().map(AsRef::as_ref));
        let (writing, _) = self.begin(commit)?;
        let next = check(&writing, fence)? + 1;
        if let Some(first) = events.first().filter(|first| first.seq != next) {
            return Err(StoreError::gap(next, first.seq).into());
        }
        let mut outline = outline::current(&writing, fence.row)?;
        outline.apply(events.iter().map(AsRef::as_ref));
        let OutlineColumns { json, status, due_ms, holds_queue, needs_person } =
            OutlineColumns::of(&outline)?;
        for (event, body) in events.iter().zip(&bodies) {
            insert(&writing, fence, event, body)?;
        }
        index::add(&writing, fence.row, &passages)?;
        if let Some(last) = events.last() {
            writing
                .prepare_cached(
                    "UPDATE sessions SET events = ?1, updated_ms = ?2,
                        checked = iif(?3 AND checked = events, ?1, checked), outline = ?5,
                        status = ?6, due_ms = ?7, holds_queue = ?8, needs_person = ?9,
                        claimed_until_ms = 0
                     WHERE id = ?4",
                )?
                .execute(params![
                    last.seq as i64,
                    integer(last.time_ms),
                    row::are_readable(events),
                    fence.row,
                    json,
                    status,
                    due_ms,
                    holds_queue,
                    needs_person
                ])?;
        }
        Ok(writing.commit()?)
    }

    pub(super) fn set_imported_keys(
        &mut self,
        fence: &Fence,
        keys: Option<String>,
    ) -> Result<(), Fault> {
        let (writing, _) = self.begin(Commit::Written)?;
        check(&writing, fence)?;
        let update = "UPDATE sessions SET imported_keys = ? WHERE id = ?";
        writing.execute(update, params![keys, fence.row])?;
        Ok(writing.commit()?)
    }

    pub(super) fn read(
        &mut self,
        key: &SessionKey,
        query: &Query,
    ) -> Result<Vec<Arc<Event>>, Fault> {
        let reading = self.connection.transaction()?;
        let session = find(&reading, key)?.row;
        let (filter, topic) = match &query.select {
            Select::All => ("?4 IS NULL", None),
            Select::Public => ("?4 IS NULL AND NOT private", None),
            Select::Topic(topic) => ("topic = ?4", Some(topic.as_str())),
        };
        let index = if topic.is_some() { "INDEXED BY events_by_topic" } else { "" };
        let order = if query.newest_first { "DESC" } else { "ASC" };
        let mut select = reading.prepare_cached(&format!(
            "SELECT seq, body FROM events {index} WHERE session = ?1 AND seq > ?2 AND {filter}
             ORDER BY seq {order} LIMIT ?3"
        ))?;
        let mut rows =
            select.query(params![session, integer(query.after), integer(query.limit), topic])?;
        let mut events = Vec::new();
        while let Some(row) = rows.next()? {
            events.push(Arc::new(check::event(row)?));
        }
        Ok(events)
    }

    pub(super) fn state(&mut self, key: &SessionKey) -> Result<State, Fault> {
        state(&self.connection, key)
    }

    pub(super) fn list(&mut self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, Fault> {
        let mut select = self.connection.prepare_cached(&format!(
            "SELECT * FROM sessions WHERE {} ORDER BY updated_ms DESC, app, user, name",
            row::conditions(filter, "user")
        ))?;
        listed(select.query(params![filter.app, filter.user, filter.id])?)
    }

    pub(super) fn delete(&mut self, key: &SessionKey) -> Result<(), Fault> {
        let (writing, locks) = self.begin(Commit::Synced)?;
        if !remove(&writing, locks, &find(&writing, key)?)? {
            return Err(StoreError::Conflict(key.clone()).into());
        }
        writing.commit()?;
        self.leave_no_trace();
        Ok(())
    }

    pub(super) fn delete_unchanged(
        &mut self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, Fault> {
        let (writing, locks) = self.begin(Commit::Synced)?;
        let mut deleted = Vec::new();
        for SessionInfo { key, uid, events, .. } in sessions {
            let unchanged = writing
                .prepare_cached(
                    "SELECT * FROM sessions s
                     WHERE app = ? AND user = ? AND name = ? AND uid = ? AND events = ?
                        AND NOT EXISTS (SELECT 1 FROM queue WHERE session = s.id)",
                )?
                .query_row(params![key.app, key.user, key.id, uid, integer(*events)], fence)
                .optional()?;
            if let Some(session) = unchanged
                && remove(&writing, locks, &session)?
            {
                deleted.push(key.clone());
            }
        }
        writing.commit()?;
        self.leave_no_trace();
        Ok(deleted)
    }

    /// What a person deletes should not stay readable in the write-ahead log. It is gone even if
    /// this fails.
    fn leave_no_trace(&self) {
        let _ = schema::empty_write_ahead_log(&self.connection);
    }

    pub(super) fn checkpoint(
        &mut self,
        fence: &Fence,
        name: &str,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let reading = self.connection.transaction()?;
        check(&reading, fence)?;
        let row: Option<i64> = reading
            .prepare_cached("SELECT rowid FROM checkpoints WHERE session = ? AND name = ?")?
            .query_row(params![fence.row, name], |row| row.get(0))
            .optional()?;
        let Some(row) = row else { return Ok(None) };
        let stored = reading.blob_open(MAIN_DB, "checkpoints", "bytes", row, true)?;
        let mut bytes = vec![0; stored.len()];
        stored.read_at_exact(&mut bytes, 0)?;
        Ok(Some(bytes))
    }

    /// As a parameter, the bytes would be copied twice, and there may be hundreds of megabytes.
    pub(super) fn save_checkpoint(
        &mut self,
        fence: &Fence,
        name: &str,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let (writing, _) = self.begin(Commit::Written)?;
        check(&writing, fence)?;
        let row = writing
            .prepare_cached("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, zeroblob(?))")?
            .insert(params![fence.row, name, integer(bytes.len())])?;
        writing.blob_open(MAIN_DB, "checkpoints", "bytes", row, false)?.write_at(bytes, 0)?;
        Ok(writing.commit()?)
    }

    pub(super) fn post(&mut self, key: &SessionKey, signal: Signal) -> Result<(), Fault> {
        let body = row::signal(&signal)?;
        if let Some(inbox) = self.inboxes.local(&find(&self.connection, key)?) {
            return Ok(row::hand_over(inbox, key, signal)?);
        }
        let (writing, locks) = self.begin(Commit::Written)?;
        let writer = find(&writing, key)?;
        if SessionLock::take(locks, writer.row)?.is_some() {
            return Err(StoreError::Idle(key.clone()).into());
        }
        Inboxes::store(&writing, &writer, &body)?;
        Ok(writing.commit()?)
    }

    pub(super) fn has_writer(&mut self, key: &SessionKey) -> Result<bool, Fault> {
        let (writing, locks) = self.begin(Commit::Written)?;
        Ok(SessionLock::take(locks, find(&writing, key)?.row)?.is_none())
    }

    pub(super) fn has_writers(&self) -> bool {
        !self.inboxes.is_empty()
    }

    pub(super) fn deliver_signals(&mut self) {
        if let Err(fault) = self.inboxes.deliver(&self.connection) {
            tracing::debug!("signals were not delivered: {}", fault.explain(&self.path));
        }
    }
}

/// Deletes a session unless it has a writer, and tells whether it did.
fn remove(writing: &Connection, locks: &Path, session: &Fence) -> Result<bool, Fault> {
    // No one can take the lock again before this transaction ends.
    if SessionLock::take(locks, session.row)?.is_none() {
        return Ok(false);
    }
    let key = &session.info.key;
    writing.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([session.row])?;
    writing
        .prepare_cached("DELETE FROM state WHERE app = ? AND user = ? AND session = ?")?
        .execute([&key.app, &key.user, &key.id])?;
    Ok(true)
}

pub(super) fn listed(mut rows: Rows<'_>) -> Result<Vec<SessionInfo>, Fault> {
    let mut sessions = Vec::new();
    while let Some(row) = rows.next()? {
        match fence(row) {
            Ok(session) => sessions.push(session.info),
            Err(error) => tracing::warn!("a damaged session is not listed: {error}"),
        }
    }
    Ok(sessions)
}

fn fence(row: &Row<'_>) -> rusqlite::Result<Fence> {
    let text = |column| row.get::<_, String>(column);
    let mut info = SessionInfo::new(SessionKey::new(text("app")?, text("user")?, text("name")?));
    info.uid = text("uid")?;
    info.events = row.get::<_, i64>("events")? as u64;
    info.updated_ms = row.get::<_, i64>("updated_ms")? as u64;
    // Damaged keys stop the session's writer, and nobody else.
    let keys = row.get_ref("imported_keys")?.as_str().ok();
    info.imported_keys = row::imported_keys(keys).unwrap_or_default();
    info.outline = row::outline(row.get_ref("outline")?.as_str().ok());
    Ok(Fence { row: row.get("id")?, epoch: row.get("epoch")?, info })
}

/// Returns the fence of the session's latest writer.
pub(super) fn find(connection: &Connection, key: &SessionKey) -> Result<Fence, Fault> {
    connection
        .prepare_cached("SELECT * FROM sessions WHERE app = ? AND user = ? AND name = ?")?
        .query_row([&key.app, &key.user, &key.id], fence)
        .optional()?
        .ok_or_else(|| StoreError::NotFound(key.clone()).into())
}

/// Refuses a writer that another has replaced, and returns the length of the log.
pub(super) fn check(connection: &Connection, fence: &Fence) -> Result<u64, Fault> {
    connection
        .prepare_cached("SELECT events FROM sessions WHERE id = ? AND epoch = ? AND uid = ?")?
        .query_row(params![fence.row, fence.epoch, fence.info.uid], |row| row.get::<_, i64>(0))
        .optional()?
        .map(|events| events as u64)
        .ok_or_else(|| StoreError::Conflict(fence.info.key.clone()).into())
}

fn insert(connection: &Connection, fence: &Fence, event: &Event, body: &str) -> Result<(), Fault> {
    let topic = event.topic();
    connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?.execute(params![
        fence.row,
        event.seq as i64,
        event.is_private(),
        topic.as_ref().map(|topic| topic.as_str()),
        body,
    ])?;
    let key = &fence.info.key;
    for (name, value) in event.state() {
        let (user, session) = match Scope::of(name) {
            Scope::Session => (&*key.user, &*key.id),
            Scope::User => (&*key.user, ""),
            Scope::App => ("", ""),
            Scope::Temp => continue,
        };
        connection
            .prepare_cached("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?, ?)")?
            .execute([&key.app, user, session, name, &value.to_string()])?;
    }
    Ok(())
}

fn state(connection: &Connection, key: &SessionKey) -> Result<State, Fault> {
    let mut select = connection.prepare_cached(
        "SELECT key, value FROM state WHERE app = ? AND user IN ('', ?) AND session IN ('', ?)",
    )?;
    let rows = select.query_map([&key.app, &key.user, &key.id], |row| {
        Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?))
    })?;
    rows.map(|row| {
        let (name, value) = row?;
        Ok((name, parse_json(&value)?))
    })
    .collect()
}
