//! What anyone may do to a session without its lease: read it, signal its writer, or delete it.

use std::sync::Arc;

use adk_core::{
    Event, SessionKey, State, StoreError,
    file::Bytes,
    json::parse_json,
    store::{Query, Select, SessionFilter, SessionInfo, Signal},
};
use adk_internal::random_id;
use tokio_postgres::Row;

use super::{
    check,
    fault::Fault,
    leases::{Claim, Leases},
    pool::{Params, Pool},
};
use crate::row::{self, integer};

const STATE: &str = "
    SELECT key, value FROM adk.shared_state WHERE app = $1 AND user_id IN ('', $2)
    UNION ALL
    SELECT key, value FROM adk.session_state JOIN adk.sessions ON id = session
    WHERE app = $1 AND user_id = $2 AND name = $3";

const FIND: &str = "SELECT id FROM adk.sessions WHERE app = $1 AND user_id = $2 AND name = $3";

const CHUNK: &str = "
    SELECT bytes FROM adk.sessions
    LEFT JOIN adk.chunks ON session = id AND digest = $4 AND number = $5
    WHERE app = $1 AND user_id = $2 AND name = $3";

const DELETE: &str = "
    DELETE FROM adk.sessions
    WHERE id = $1 AND (holder IS NULL OR lease_until < clock_timestamp()
        OR (holder = $2 AND ticket < $3))";

/// Whoever adds to the queue changes the row, and `xmin` shows that to a delete that had to wait
/// for them and cannot see their entry.
const DELETE_UNCHANGED: &str = "
    DELETE FROM adk.sessions s
    WHERE app = $1 AND user_id = $2 AND name = $3 AND uid = $4 AND events = $5
        AND (holder IS NULL OR lease_until < clock_timestamp())
        AND xmin = (SELECT xmin FROM adk.sessions WHERE app = $1 AND user_id = $2 AND name = $3)
        AND NOT EXISTS (SELECT FROM adk.queue WHERE session = s.id)
    RETURNING id";

const IS_HELD_BY_ANOTHER: &str = "
    SELECT coalesce(holder <> $4 AND lease_until >= clock_timestamp(), false)
    FROM adk.sessions WHERE app = $1 AND user_id = $2 AND name = $3";

/// The lock on the session makes the ids of its signals rise in the order of their commits. A lease
/// of this very store is dead, since a live writer would have been handed the signal directly.
const POST: &str = "
    WITH s AS (
        SELECT id, holder, ticket,
            coalesce(holder <> $4 AND lease_until >= clock_timestamp(), false) AS is_live
        FROM adk.sessions WHERE app = $1 AND user_id = $2 AND name = $3 FOR NO KEY UPDATE),
    posted AS (
        INSERT INTO adk.inbox (session, holder, ticket, token, body)
        SELECT id, holder, ticket, $5, $6 FROM s
        WHERE is_live
            AND (SELECT count(body) FROM adk.inbox WHERE session = s.id) < $7
        ON CONFLICT (session, token) DO UPDATE SET token = excluded.token RETURNING id)
    SELECT is_live, EXISTS (SELECT FROM posted)
        OR EXISTS (SELECT FROM adk.inbox WHERE session = s.id AND token = $5)
    FROM s";

/// PostgreSQL refuses a NUL in text. No stored name has any control character, so a name with
/// another in its place finds as little.
pub(super) fn searchable(name: &str) -> String {
    name.replace('\0', "\u{1}")
}

pub(super) fn parts(key: &SessionKey) -> [String; 3] {
    [&key.app, &key.user, &key.id].map(|part| searchable(part))
}

pub(super) fn info(row: &Row) -> Result<SessionInfo, Fault> {
    let text = |column| row.try_get::<_, String>(column);
    let mut info = SessionInfo::new(SessionKey::new(text("app")?, text("user_id")?, text("name")?));
    info.uid = text("uid")?;
    info.events = row.try_get::<_, i64>("events")? as u64;
    info.updated_ms = row.try_get::<_, i64>("updated_ms")? as u64;
    // Damaged keys stop the session's writer, and nobody else.
    info.imported_keys = row::imported_keys(row.try_get("imported_keys")?).unwrap_or_default();
    info.outline = row::outline(row.try_get("outline")?);
    Ok(info)
}

pub(super) async fn read(
    pool: &Pool,
    key: &SessionKey,
    query: Query,
) -> Result<Vec<Arc<Event>>, StoreError> {
    let (filter, topic) = match &query.select {
        Select::All => ("$6::bytea IS NULL", None),
        Select::Public => ("$6::bytea IS NULL AND NOT private", None),
        Select::Topic(topic) => ("topic = sha256($6)", Some(topic.as_str().as_bytes())),
    };
    let order = if query.newest_first { "DESC" } else { "ASC" };
    // A session without such events gives one empty row, and no session gives none.
    let statement = format!(
        "SELECT seq, body FROM adk.sessions LEFT JOIN LATERAL (
            SELECT seq, body FROM adk.events WHERE session = id AND seq > $4 AND {filter}
            ORDER BY seq {order} LIMIT $5) e ON true
         WHERE app = $1 AND user_id = $2 AND name = $3 ORDER BY seq {order}"
    );
    let [app, user, name] = parts(key);
    let params: Params<'_> =
        &[&app, &user, &name, &integer(query.after), &integer(query.limit), &topic];
    pool.run(&statement, params, |rows| {
        if rows.is_empty() {
            return Err(StoreError::NotFound(key.clone()).into());
        }
        let events = rows.iter().filter_map(|row| check::event(row).transpose());
        events.map(|event| event.map(Arc::new)).collect()
    })
    .await
}

pub(super) async fn state(pool: &Pool, key: &SessionKey) -> Result<State, StoreError> {
    let [app, user, name] = parts(key);
    let entry = |row: &Row| -> Result<_, Fault> {
        Ok((serde_json::from_str(row.try_get(0)?)?, parse_json(row.try_get::<_, &str>(1)?)?))
    };
    pool.run(STATE, &[&app, &user, &name], |rows| rows.iter().map(entry).collect()).await
}

pub(super) async fn chunk(
    pool: &Pool,
    key: &SessionKey,
    digest: &str,
    index: u32,
) -> Result<Option<Bytes>, StoreError> {
    let [app, user, name] = parts(key);
    pool.run(CHUNK, &[&app, &user, &name, &digest, &i64::from(index)], |rows| {
        let found = rows.first().ok_or_else(|| StoreError::NotFound(key.clone()))?;
        Ok(found.try_get::<_, Option<Vec<u8>>>(0)?.map(Bytes::from))
    })
    .await
}

pub(super) async fn list(
    pool: &Pool,
    filter: &SessionFilter,
) -> Result<Vec<SessionInfo>, StoreError> {
    let statement = format!(
        "SELECT app, user_id, name, uid, events, updated_ms, imported_keys, outline FROM adk.sessions
         WHERE {} ORDER BY updated_ms DESC, app, user_id, name",
        row::conditions(filter, "user_id")
    );
    let [app, user, name] =
        [&filter.app, &filter.user, &filter.id].map(|part| part.as_deref().map(searchable));
    pool.run(&statement, &[&app, &user, &name], |rows| rows.iter().map(info).collect()).await
}

async fn find(pool: &Pool, key: &SessionKey) -> Result<Option<i64>, StoreError> {
    let [app, user, name] = parts(key);
    let id = |rows: Vec<Row>| Ok(rows.first().map(|row| row.try_get(0)).transpose()?);
    pool.run(FIND, &[&app, &user, &name], id).await
}

/// Deletes by the row's id, so that a second attempt cannot hit a new session of the same name.
pub(super) async fn delete(pool: &Pool, claim: &Claim) -> Result<(), StoreError> {
    let Claim { leases, key, ticket, .. } = claim;
    let row = find(pool, key).await?.ok_or_else(|| StoreError::NotFound(key.clone()))?;
    pool.run(DELETE, &[&row, &leases.holder, ticket], |_| Ok(())).await?;
    if find(pool, key).await? == Some(row) {
        Err(StoreError::Conflict(key.clone()))
    } else {
        Ok(())
    }
}

pub(super) async fn delete_unchanged(
    pool: &Pool,
    sessions: &[SessionInfo],
) -> Result<Vec<SessionKey>, StoreError> {
    let mut deleted = Vec::new();
    for SessionInfo { key, uid, events, .. } in sessions {
        let [app, user, name] = parts(key);
        let params: Params<'_> = &[&app, &user, &name, uid, &integer(*events)];
        if pool.run(DELETE_UNCHANGED, params, |rows| Ok(!rows.is_empty())).await? {
            deleted.push(key.clone());
        }
    }
    Ok(deleted)
}

pub(super) async fn has_writer(
    pool: &Pool,
    leases: &Leases,
    key: &SessionKey,
) -> Result<bool, StoreError> {
    if leases.inbox(key).is_some() {
        return Ok(true);
    }
    let [app, user, name] = parts(key);
    pool.run(IS_HELD_BY_ANOTHER, &[&app, &user, &name, &leases.holder], |rows| {
        Ok(rows.first().ok_or_else(|| StoreError::NotFound(key.clone()))?.try_get(0)?)
    })
    .await
}

pub(super) async fn post(
    pool: &Pool,
    leases: &Leases,
    key: &SessionKey,
    signal: Signal,
) -> Result<(), StoreError> {
    let body = row::signal(&signal)?;
    if let Some(inbox) = leases.inbox(key) {
        return row::hand_over(&inbox, key, signal);
    }
    let [app, user, name] = parts(key);
    let (token, limit) = (random_id(), integer(Signal::INBOX_LIMIT));
    pool.run(POST, &[&app, &user, &name, &leases.holder, &token, &body, &limit], |rows| {
        let found = rows.first().ok_or_else(|| StoreError::NotFound(key.clone()))?;
        match (found.try_get(0)?, found.try_get(1)?) {
            (_, true) => Ok(()),
            (true, false) => Err(StoreError::inbox_full(key).into()),
            (false, false) => Err(StoreError::Idle(key.clone()).into()),
        }
    })
    .await
}
