//! The task that renews a store's leases, ends them, and fetches signals. Each of these is one
//! statement for all sessions, on a connection that runs cannot crowd out.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use adk_core::{SessionKey, StoreError, store::Signal};
use adk_internal::lock;
use tokio::time::{Instant, timeout};

use super::{
    leases::{Held, Leases},
    pool::Pool,
};

/// How often signals from other stores are looked for, while this one has a writer.
const INBOX_POLL: Duration = Duration::from_millis(100);

/// A row that is locked is skipped, so that it holds up no other. The answer lists the tickets that
/// were not renewed, and whether each still has its session.
const RENEW: &str = "
    WITH mine AS (SELECT * FROM unnest($2::bigint[], $3::bigint[]) AS mine (id, ticket)),
    renewed AS (
        UPDATE adk.sessions SET lease_until = clock_timestamp()
            + make_interval(secs => $4) / CASE WHEN taken_over AND last_append = 0 THEN 2 ELSE 1 END
        WHERE id IN (SELECT id FROM adk.sessions s JOIN mine USING (id, ticket) WHERE holder = $1
                     FOR NO KEY UPDATE OF s SKIP LOCKED)
        RETURNING id)
    SELECT ticket, EXISTS (
        SELECT FROM adk.sessions s WHERE (s.id, s.ticket, holder) = (mine.id, mine.ticket, $1))
    FROM mine WHERE id NOT IN (SELECT id FROM renewed)";

/// A writer that wrote nothing has not dealt with what a frozen writer before it left open.
const RELEASE: &str = "
    WITH freed AS (
        UPDATE adk.sessions s SET holder = NULL, taken_over = taken_over AND last_append = 0
        FROM unnest($2::bigint[], $3::text[], $4::text[], $5::text[]) AS e (ticket, app, user_id, name)
        WHERE (s.app, s.user_id, s.name, s.holder) = (e.app, e.user_id, e.name, $1)
            AND s.ticket <= e.ticket
        RETURNING s.id)
    DELETE FROM adk.inbox WHERE session IN (SELECT id FROM freed)";

const FETCH: &str = "
    SELECT i.id, ticket, body FROM adk.inbox i JOIN adk.sessions s USING (holder, ticket)
    WHERE s.id = session AND holder = $1 AND body IS NOT NULL ORDER BY i.id";

const ACKNOWLEDGE: &str = "UPDATE adk.inbox SET body = NULL WHERE id = ANY ($1)";

/// Runs until the store and all its writers are gone.
pub(super) async fn keep(leases: Arc<Leases>, pool: Pool) {
    let (mut renewed, mut polled) = (Instant::now(), Instant::now());
    // The rows and tickets that this round has yet to renew. A signal or a refused writer locks a
    // row without renewing it, so one that was skipped can't wait for the next round.
    let mut due: Vec<(i64, i64)> = Vec::new();
    loop {
        let (is_idle, is_closed) = {
            let table = lock(&leases.table);
            (table.claims.is_empty(), table.is_closed)
        };
        if !is_idle && renewed.elapsed() >= leases.length / 4 {
            let table = lock(&leases.table);
            due = table.claims.values().flatten().map(|held| (held.row, held.ticket)).collect();
            renewed = Instant::now();
        }
        if !is_idle && !due.is_empty() {
            match renew(&leases, &pool, &due).await {
                Ok(skipped) => due.retain(|(_, ticket)| skipped.contains(ticket)),
                Err(error) => tracing::warn!("leases were not renewed: {error}"),
            }
        }
        let released = release_ended(&leases, &pool).await;
        if !is_idle && polled.elapsed() >= INBOX_POLL {
            if let Err(error) = deliver(&leases, &pool).await {
                tracing::debug!("signals were not delivered: {error}");
            }
            polled = Instant::now();
        }
        match (is_idle, is_closed) {
            (true, true) => return,
            (true, false) if released.is_ok() => leases.changed.notified().await,
            _ => drop(timeout(INBOX_POLL, leases.changed.notified()).await),
        }
    }
}

/// Frees the sessions of the claims that have ended.
pub(super) async fn release_ended(leases: &Leases, pool: &Pool) -> Result<(), StoreError> {
    let ended = lock(&leases.table).ended.clone();
    if ended.is_empty() { Ok(()) } else { release(leases, pool, ended).await }
}

pub(super) async fn release(
    leases: &Leases,
    pool: &Pool,
    claims: HashMap<i64, SessionKey>,
) -> Result<(), StoreError> {
    let (tickets, (apps, (users, names))): (Vec<i64>, (Vec<_>, (Vec<_>, Vec<_>))) =
        claims.into_iter().map(|(ticket, key)| (ticket, (key.app, (key.user, key.id)))).collect();
    pool.run(RELEASE, &[&leases.holder, &tickets, &apps, &users, &names], |_| Ok(())).await?;
    let mut table = lock(&leases.table);
    for ticket in tickets {
        table.ended.remove(&ticket);
    }
    Ok(())
}

/// Returns the tickets whose rows were locked.
async fn renew(
    leases: &Leases,
    pool: &Pool,
    due: &[(i64, i64)],
) -> Result<HashSet<i64>, StoreError> {
    let (rows, tickets): (Vec<i64>, Vec<i64>) = due.iter().copied().unzip();
    let seconds = leases.length.as_secs_f64();
    let still_held: HashMap<i64, bool> = pool
        .run(RENEW, &[&leases.holder, &rows, &tickets, &seconds], |rows| {
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
        })
        .await?;
    for claim in lock(&leases.table).claims.values_mut() {
        // Nothing that its run still does can be recorded, so the run had better stop.
        claim.take_if(|held| {
            still_held.get(&held.ticket) == Some(&false)
                && held.inbox.try_send(Signal::Stop).is_ok()
        });
    }
    Ok(still_held.into_iter().filter_map(|(ticket, held)| held.then_some(ticket)).collect())
}

async fn deliver(leases: &Leases, pool: &Pool) -> Result<(), StoreError> {
    let waiting: Vec<(i64, i64, String)> = pool
        .run(FETCH, &[&leases.holder], |rows| {
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?))).collect()
        })
        .await?;
    let done = if waiting.is_empty() { Vec::new() } else { hand_over(leases, waiting) };
    if done.is_empty() { Ok(()) } else { pool.run(ACKNOWLEDGE, &[&done], |_| Ok(())).await }
}

/// Moves signals into the inboxes that have room, and returns the ids of those that are done with.
fn hand_over(leases: &Leases, waiting: Vec<(i64, i64, String)>) -> Vec<i64> {
    let mut table = lock(&leases.table);
    let mut writers: HashMap<i64, &mut Held> =
        table.claims.values_mut().flatten().map(|held| (held.ticket, held)).collect();
    let mut done = Vec::new();
    for (id, ticket, body) in waiting {
        let Some(writer) = writers.get_mut(&ticket) else { continue };
        // A signal comes again if its acknowledgement failed. One of a newer version is dropped.
        if id > writer.delivered
            && let Ok(signal) = serde_json::from_str(&body)
            && writer.inbox.try_send(signal).is_err()
        {
            writers.remove(&ticket);
            continue;
        }
        writer.delivered = writer.delivered.max(id);
        done.push(id);
    }
    done
}
