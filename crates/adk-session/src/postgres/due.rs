//! Finds the sessions that are due, and keeps their queues.

use std::time::Duration;

use adk_core::{
    SessionKey, StoreError,
    store::{Queued, SessionInfo},
};

use super::{
    access::{info, parts, searchable},
    pool::{Params, Pool},
};
use crate::row::integer;

/// A row that another worker is claiming is skipped. If the answer is lost, its claims run out.
/// Arrays of ids, and `IS TRUE`, keep every plan from reading all of an app's sessions.
const CLAIM: &str = "
    WITH due AS (
        SELECT id FROM adk.sessions
        WHERE app = $1 AND due_ms <= $2 AND claimed_until_ms <= $2
            AND (holder IS NULL OR lease_until < clock_timestamp())
        ORDER BY due_ms LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED),
    queued AS (
        SELECT id FROM adk.sessions
        WHERE id = ANY (ARRAY (SELECT session FROM adk.queue EXCEPT SELECT id FROM due))
            AND (app = $1) IS TRUE AND NOT holds_queue AND claimed_until_ms <= $2
            AND (holder IS NULL OR lease_until < clock_timestamp())
        LIMIT $4 - (SELECT count(*) FROM due) FOR NO KEY UPDATE SKIP LOCKED),
    claimed AS (
        UPDATE adk.sessions SET claimed_until_ms = $3
        WHERE id = ANY (ARRAY (SELECT id FROM queued UNION ALL SELECT id FROM due))
        RETURNING app, user_id, name, uid, events, updated_ms, imported_keys, outline, due_ms)
    SELECT * FROM claimed ORDER BY due_ms";

/// The lock on the session makes the positions of its entries rise in the order of their commits.
/// Entries that are added at the same instant do not count against each other's limits.
const ENQUEUE: &str = "
    WITH s AS (
        UPDATE adk.sessions SET claimed_until_ms = 0
        WHERE app = $1 AND user_id = $2 AND name = $3 RETURNING id),
    q AS (
        SELECT count(*) < $6 AND coalesce(sum(octet_length(body)), 0) + octet_length($5::text) <= $7
                AS fits,
            coalesce(bool_or(id = $4), false) AS is_known
        FROM adk.queue WHERE session = (SELECT id FROM s)),
    added AS (
        INSERT INTO adk.queue (session, id, body) SELECT id, $4, $5 FROM s, q WHERE fits
        ON CONFLICT DO NOTHING)
    SELECT fits OR is_known FROM s, q";

const QUEUED: &str = "
    SELECT q.id, body FROM adk.sessions s LEFT JOIN adk.queue q ON session = s.id
    WHERE app = $1 AND user_id = $2 AND name = $3 ORDER BY position";

const DEQUEUE: &str = "
    DELETE FROM adk.queue WHERE id = $4
        AND session = (SELECT id FROM adk.sessions WHERE app = $1 AND user_id = $2 AND name = $3)";

/// A claim lasts half a lease. So an orphan is picked up within two leases, even if the first worker
/// that claims it dies too.
pub(super) async fn claim(
    pool: &Pool,
    lease: Duration,
    app: &str,
    now_ms: u64,
    limit: usize,
) -> Result<Vec<SessionInfo>, StoreError> {
    let until = integer(u128::from(now_ms) + lease.as_millis() / 2);
    let params: Params<'_> = &[&searchable(app), &integer(now_ms), &until, &integer(limit)];
    pool.run(CLAIM, params, |rows| rows.iter().map(info).collect()).await
}

pub(super) async fn enqueue(
    pool: &Pool,
    key: &SessionKey,
    entry: Queued,
) -> Result<(), StoreError> {
    let [app, user, name] = parts(key);
    let (entries, bytes) = (integer(Queued::LIMIT), integer(Queued::LIMIT_BYTES));
    pool.run(ENQUEUE, &[&app, &user, &name, &entry.id, &entry.body, &entries, &bytes], |rows| {
        let found = rows.first().ok_or_else(|| StoreError::NotFound(key.clone()))?;
        if found.try_get(0)? { Ok(()) } else { Err(StoreError::queue_full(key).into()) }
    })
    .await
}

pub(super) async fn queued(pool: &Pool, key: &SessionKey) -> Result<Vec<Queued>, StoreError> {
    let [app, user, name] = parts(key);
    pool.run(QUEUED, &[&app, &user, &name], |rows| {
        if rows.is_empty() {
            return Err(StoreError::NotFound(key.clone()).into());
        }
        let mut entries = Vec::new();
        for row in rows {
            if let Some(id) = row.try_get::<_, Option<&str>>(0)? {
                entries.push(Queued::new(id, row.try_get::<_, &str>(1)?));
            }
        }
        Ok(entries)
    })
    .await
}

pub(super) async fn dequeue(pool: &Pool, key: &SessionKey, id: &str) -> Result<(), StoreError> {
    let [app, user, name] = parts(key);
    pool.run(DEQUEUE, &[&app, &user, &name, &searchable(id)], |_| Ok(())).await
}
