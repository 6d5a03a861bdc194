//! Takes a session's lease, and writes under it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use adk_core::{
    Event, Scope, State, StoreError, async_trait,
    event::EVENT_READER,
    file::Bytes,
    store::{Commit, Outline, SessionInfo, SessionWriter, Signal},
};
use adk_internal::lock;
use serde_json::Value;
use tokio::{
    sync::{Mutex, mpsc},
    time::timeout,
};

use super::{
    access, check, index, keeper,
    leases::Claim,
    outline,
    pool::{Params, Pool},
};
use crate::row::{self, OutlineColumns, integer};

/// A second attempt of one claim finds its own ticket, and does not raise the epoch again. A lease of
/// this very store has ended, so taking it counts as its release.
///
/// A takeover has half a lease until its first append, before which it has had no effect. So an orphan
/// is picked up within two leases, even if the first worker that opens it dies too.
const OPEN: &str = "
    WITH taken AS (
        INSERT INTO adk.sessions AS s
            (app, user_id, name, uid, epoch, events, updated_ms, holder, ticket, lease_until,
             checked_by, format)
        VALUES ($1, $2, $3, $4, 1, 0, $5, $6, $7, clock_timestamp() + make_interval(secs => $8),
            $9, $10)
        ON CONFLICT (app, user_id, name) DO UPDATE SET
            epoch = s.epoch + ((s.holder, s.ticket) IS DISTINCT FROM ($6, $7))::integer,
            taken_over = coalesce(s.holder <> $6, false) OR (s.taken_over AND s.last_append = 0),
            checked = CASE WHEN s.checked_by = $9 THEN s.checked ELSE 0 END,
            checked_by = $9, format = $10, holder = $6, ticket = $7, last_append = 0,
            lease_until = clock_timestamp()
                + make_interval(secs => $8) / CASE WHEN s.holder <> $6 THEN 2 ELSE 1 END
        WHERE s.holder IS NULL OR s.lease_until < clock_timestamp()
            OR (s.holder = $6 AND s.ticket <= $7)
        RETURNING s.*),
    discarded AS (
        DELETE FROM adk.inbox
        WHERE session = (SELECT id FROM taken) AND (holder, ticket) <> ($6, $7))
    SELECT app, user_id, name, uid, events, updated_ms, imported_keys, outline, id, epoch,
        taken_over, CASE WHEN checked < events
            OR EXISTS (SELECT FROM adk.events WHERE session = taken.id AND seq > checked)
        THEN checked END AS check_after
    FROM taken";

/// Only an append that continues the log is stored, so no attempt after the first stores anything.
/// Shared keys are written in one order, which keeps two appends from deadlocking.
const APPEND: &str = "
    WITH s AS (
        UPDATE adk.sessions SET events = events + cardinality($10::text[]), updated_ms = $5,
            checked = checked + CASE WHEN $14 AND checked = events THEN cardinality($10) ELSE 0 END,
            passages = passages + json_array_length($15::text::json),
            outline = $16, status = $17, due_ms = $18, holds_queue = $19, needs_person = $20,
            claimed_until_ms = 0,
            last_append = $6, lease_until = clock_timestamp() + make_interval(secs => $7)
        WHERE id = $1 AND epoch = $2 AND holder = $3 AND events + 1 = $4
        RETURNING id, app, user_id, passages),
    logged AS (
        INSERT INTO adk.events
        SELECT s.id, $4 + e.n - 1, e.private, sha256(e.topic), e.body
        FROM s, unnest($8::boolean[], $9::bytea[], $10) WITH ORDINALITY AS e (private, topic, body, n)),
    keys AS (
        SELECT *, sha256(convert_to(key, 'UTF8')) AS digest
        FROM unnest($11::text[], $12::text[], $13::text[]) AS k (scope, key, value)),
    own AS (
        INSERT INTO adk.session_state
        SELECT s.id, digest, key, value FROM s, keys WHERE scope = 'session'
        ON CONFLICT (session, digest) DO UPDATE SET value = excluded.value),
    shared AS (
        INSERT INTO adk.shared_state
        SELECT app, CASE scope WHEN 'user' THEN user_id ELSE '' END, digest, key, value
        FROM s, keys WHERE scope <> 'session' ORDER BY digest
        ON CONFLICT (app, user_id, digest) DO UPDATE SET value = excluded.value)
    SELECT adk.add_passages(id, passages, $15::json) FROM s";

const SET_IMPORTED_KEYS: &str = "
    UPDATE adk.sessions SET imported_keys = $4
    WHERE id = $1 AND epoch = $2 AND holder = $3 RETURNING id";

const POSITION: &str =
    "SELECT events, last_append FROM adk.sessions WHERE id = $1 AND epoch = $2 AND holder = $3";

const CHECKPOINT: &str = "
    SELECT bytes FROM adk.sessions LEFT JOIN adk.checkpoints ON session = id AND digest = sha256($4)
    WHERE id = $1 AND epoch = $2 AND holder = $3";

const SAVE_CHECKPOINT: &str = "
    WITH s AS (
        SELECT id FROM adk.sessions WHERE id = $1 AND epoch = $2 AND holder = $3 FOR KEY SHARE)
    INSERT INTO adk.checkpoints SELECT id, sha256($4), $5 FROM s
    ON CONFLICT (session, digest) DO UPDATE SET bytes = excluded.bytes RETURNING session";

const HAS_CHUNK: &str = "
    SELECT EXISTS (SELECT FROM adk.chunks WHERE session = $1 AND digest = $4 AND number = $5)
    FROM adk.sessions WHERE id = $1 AND epoch = $2 AND holder = $3";

const PUT_CHUNK: &str = "
    WITH s AS (
        SELECT id FROM adk.sessions WHERE id = $1 AND epoch = $2 AND holder = $3 FOR KEY SHARE)
    INSERT INTO adk.chunks SELECT id, $4, $5, $6 FROM s
    ON CONFLICT (session, digest, number) DO UPDATE SET bytes = excluded.bytes RETURNING session";

pub(super) struct Writer {
    pool: Pool,
    claim: Claim,
    row: i64,
    epoch: i64,
    taken_over: bool,
    info: SessionInfo,
    state: State,
    /// The outline as of the last append that is known to be stored.
    outline: std::sync::Mutex<Outline>,
    inbox: Mutex<mpsc::Receiver<Signal>>,
}

impl Writer {
    pub(super) async fn open(pool: Pool, claim: Claim) -> Result<Self, StoreError> {
        let Claim { leases, key, ticket, .. } = &claim;
        let new = SessionInfo::new(key.clone());
        let (now, seconds) = (integer(new.updated_ms), leases.length.as_secs_f64());
        let (holder, format) = (&leases.holder, row::VERSION as i32);
        let params: Params<'_> = &[
            &key.app,
            &key.user,
            &key.id,
            &new.uid,
            &now,
            holder,
            ticket,
            &seconds,
            &EVENT_READER,
            &format,
        ];
        let (info, row, epoch, taken_over, check_after) = pool
            .run(OPEN, params, |rows| {
                let taken = rows.first().ok_or_else(|| StoreError::Conflict(key.clone()))?;
                row::imported_keys(taken.try_get("imported_keys")?)?;
                Ok((
                    access::info(taken)?,
                    taken.try_get("id")?,
                    taken.try_get("epoch")?,
                    taken.try_get("taken_over")?,
                    taken.try_get("check_after")?,
                ))
            })
            .await?;
        let inbox = Mutex::new(claim.hold(row));
        let (state, outline) = Default::default();
        let mut writer = Self { pool, claim, row, epoch, taken_over, info, state, outline, inbox };
        match writer.load(check_after).await {
            Ok(()) => Ok(writer),
            Err(refusal @ StoreError::Incompatible(_)) => {
                // Whoever comes next is to hear the same reason, and not that the session is in use.
                Box::new(writer).close().await;
                Err(refusal)
            }
            Err(error) => Err(error),
        }
    }

    async fn load(&mut self, check_after: Option<i64>) -> Result<(), StoreError> {
        if let Some(checked) = check_after {
            check::new_events(&self.pool, &self.info.key, self.row, checked).await?;
            index::catch_up(&self.pool, Some(self.row)).await?;
        }
        let SessionInfo { key, events, outline, .. } = &mut self.info;
        if !outline.covers(*events) {
            *outline = outline::rebuild(&self.pool, key, self.row, *events).await?;
        }
        self.outline = outline.clone().into();
        self.state = access::state(&self.pool, key).await?;
        Ok(())
    }

    /// Returns the outline of a log of this length. It is only behind after an append that was
    /// stored although it failed.
    async fn outline_at(&self, events: u64) -> Result<Outline, StoreError> {
        let known = lock(&self.outline).clone();
        if known.position() == events {
            return Ok(known);
        }
        match self.position().await? {
            (length, _) if length != events => Err(StoreError::gap(length + 1, events + 1)),
            _ => outline::rebuild(&self.pool, &self.info.key, self.row, events).await,
        }
    }

    /// Runs a statement whose first three parameters are this writer's fence, and returns its row.
    async fn fenced(
        &self,
        statement: &str,
        more: Params<'_>,
    ) -> Result<Option<tokio_postgres::Row>, StoreError> {
        let fence: Params<'_> = &[&self.row, &self.epoch, &self.claim.leases.holder];
        self.pool.run(statement, &[fence, more].concat(), |mut rows| Ok(rows.pop())).await
    }

    fn replaced(&self) -> StoreError {
        StoreError::Conflict(self.info.key.clone())
    }

    /// Returns the length of the log and the number of its last append.
    async fn position(&self) -> Result<(u64, i64), StoreError> {
        let found = self.fenced(POSITION, &[]).await?.ok_or_else(|| self.replaced())?;
        Ok((found.get::<_, i64>(0) as u64, found.get(1)))
    }
}

/// Returns the last write of each key as columns: its scope, and the key and the value as JSON.
fn state_columns(events: &[Arc<Event>]) -> (Vec<&'static str>, (Vec<String>, Vec<String>)) {
    let last: BTreeMap<_, _> = events.iter().flat_map(|event| event.state()).collect();
    let rows = last.into_iter().filter_map(|(key, value)| {
        let scope = match Scope::of(key) {
            Scope::Session => "session",
            Scope::User => "user",
            Scope::App => "app",
            Scope::Temp => return None,
        };
        Some((scope, (Value::from(key.as_str()).to_string(), value.to_string())))
    });
    rows.collect()
}

#[async_trait]
impl SessionWriter for Writer {
    fn info(&self) -> &SessionInfo {
        &self.info
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn earlier_writers_have_ended(&self) -> bool {
        !self.taken_over
    }

    async fn set_imported_keys(&self, keys: &BTreeMap<String, String>) -> Result<bool, StoreError> {
        let set = self.fenced(SET_IMPORTED_KEYS, &[&row::keys_column(keys)?]).await?;
        set.map(|_| true).ok_or_else(|| self.replaced())
    }

    /// Every commit is synced. The server can restart while this process lives, and a log that
    /// shrank under its writer could not be continued.
    async fn append(&self, events: &[Arc<Event>], _: Commit) -> Result<(), StoreError> {
        let (Some(first), Some(last)) = (events.first(), events.last()) else {
            return self.position().await.map(drop);
        };
        let bodies = row::bodies(events)?;
        let (private, topics) = check::index(events.iter().map(AsRef::as_ref));
        let readable = row::are_readable(events);
        let (scopes, (keys, values)) = state_columns(events);
        let passages = index::passages(&self.info.key, events.iter().map(AsRef::as_ref));
        let mut outline = self.outline_at(first.seq.saturating_sub(1)).await?;
        outline.apply(events.iter().map(AsRef::as_ref));
        let OutlineColumns { json, status, due_ms, holds_queue, needs_person } =
            OutlineColumns::of(&outline)?;
        let leases = &self.claim.leases;
        let (number, seconds) = (leases.number(), leases.length.as_secs_f64());
        let (start, time) = (integer(first.seq), integer(last.time_ms));
        let params: Params<'_> = &[
            &start,
            &time,
            &number,
            &seconds,
            &private,
            &topics,
            &bodies,
            &scopes,
            &keys,
            &values,
            &readable,
            &passages,
            &json,
            &status,
            &due_ms,
            &holds_queue,
            &needs_person,
        ];
        if self.fenced(APPEND, params).await?.is_none() {
            let (length, stored) = self.position().await?;
            // Otherwise an earlier attempt was stored, and its answer was lost.
            if stored != number {
                return Err(StoreError::gap(length + 1, first.seq));
            }
        }
        *lock(&self.outline) = outline;
        Ok(())
    }

    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let found = self.fenced(CHECKPOINT, &[&name.as_bytes()]).await?;
        Ok(found.ok_or_else(|| self.replaced())?.get(0))
    }

    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        row::check_size(bytes.len())?;
        let saved = self.fenced(SAVE_CHECKPOINT, &[&name.as_bytes(), &bytes]).await?;
        saved.map(drop).ok_or_else(|| self.replaced())
    }

    async fn put_chunk(&self, digest: &str, index: u32, bytes: Bytes) -> Result<(), StoreError> {
        let stored = self.fenced(PUT_CHUNK, &[&digest, &i64::from(index), &&bytes[..]]).await?;
        stored.map(drop).ok_or_else(|| self.replaced())
    }

    async fn has_chunk(&self, digest: &str, index: u32) -> Result<bool, StoreError> {
        let found = self.fenced(HAS_CHUNK, &[&digest, &i64::from(index)]).await?;
        Ok(found.ok_or_else(|| self.replaced())?.get(0))
    }

    async fn receive(&self) -> Signal {
        match self.inbox.lock().await.recv().await {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }

    async fn close(self: Box<Self>) {
        let Claim { leases, key, ticket, .. } = &self.claim;
        self.claim.let_go();
        let release = keeper::release(leases, &self.pool, HashMap::from([(*ticket, key.clone())]));
        // If the database is away, the keeper goes on trying, and the lease runs out by itself.
        if let Ok(Ok(())) = timeout(leases.length, release).await {
            self.claim.forget();
        }
    }
}
