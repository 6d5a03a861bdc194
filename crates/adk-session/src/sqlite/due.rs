//! Finds the sessions that are due, and keeps their queues.

use adk_core::{
    SessionKey, StoreError,
    store::{Commit, Queued, SessionInfo},
};
use rusqlite::{Connection, params};

use super::{
    database::{Database, find, listed},
    fault::Fault,
    lock::SessionLock,
};
use crate::row::integer;

/// How long a session that was given to a worker is hidden from the others.
const CLAIM_MS: u64 = 5_000;

const WITH_QUEUES: &str = "
    SELECT s.id, epoch FROM (SELECT DISTINCT session FROM queue) q
    CROSS JOIN sessions s ON s.id = q.session
    WHERE app = ?1 AND NOT holds_queue AND claimed_until_ms <= ?2";

const DUE: &str = "
    SELECT id, epoch FROM sessions INDEXED BY due_sessions
    WHERE app = ?1 AND due_ms <= ?2 AND claimed_until_ms <= ?2 ORDER BY due_ms";

/// The most sessions of other processes whose locks are tried in one call.
const MOST_LOCKS: usize = 10_000;

impl Database {
    pub(super) fn claim_due(
        &mut self,
        app: &str,
        now_ms: u64,
        limit: usize,
    ) -> Result<Vec<SessionInfo>, Fault> {
        // Looking takes no lock, so an idle worker holds up nobody.
        let candidates = self.candidates(app, now_ms)?;
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let (writing, locks) = self.begin(Commit::Written)?;
        let (now, until) = (integer(now_ms), integer(now_ms.saturating_add(CLAIM_MS)));
        let mut claimed = Vec::new();
        for (session, epoch) in candidates {
            if claimed.len() == limit {
                break;
            }
            if SessionLock::take(locks, session)?.is_some() {
                let mut claim = writing.prepare_cached(
                    "UPDATE sessions SET claimed_until_ms = ?1
                     WHERE id = ?2 AND epoch = ?3 AND claimed_until_ms <= ?4
                        AND (due_ms <= ?4
                            OR NOT holds_queue AND EXISTS (SELECT 1 FROM queue WHERE session = ?2))
                     RETURNING *",
                )?;
                claimed.extend(listed(claim.query([until, session, epoch, now])?)?);
            }
        }
        writing.commit()?;
        Ok(claimed)
    }

    /// Returns the row and the epoch of each due session whose writer is not known to live.
    fn candidates(&self, app: &str, now_ms: u64) -> Result<Vec<(i64, i64)>, Fault> {
        let mut candidates = Vec::new();
        for statement in [DUE, WITH_QUEUES] {
            let mut select = self.connection.prepare_cached(statement)?;
            let mut rows = select.query(params![app, integer(now_ms)])?;
            while candidates.len() < MOST_LOCKS
                && let Some(row) = rows.next()?
            {
                let writer = (row.get(0)?, row.get(1)?);
                if !self.inboxes.has(writer) {
                    candidates.push(writer);
                }
            }
        }
        Ok(candidates)
    }

    pub(super) fn enqueue(&mut self, key: &SessionKey, entry: &Queued) -> Result<(), Fault> {
        let (writing, _) = self.begin(Commit::Synced)?;
        let session = find(&writing, key)?.row;
        let (entries, bytes, is_known): (i64, i64, bool) = writing.query_row(
            "SELECT count(*), coalesce(sum(octet_length(body)), 0), coalesce(max(id = ?), 0)
             FROM queue WHERE session = ?",
            params![entry.id, session],
            |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
        )?;
        if is_known {
            return Ok(());
        }
        if !entry.fits(entries as usize, bytes as usize) {
            return Err(StoreError::queue_full(key).into());
        }
        writing.execute(
            "INSERT INTO queue (session, id, body) VALUES (?, ?, ?)",
            params![session, entry.id, entry.body],
        )?;
        writing.execute("UPDATE sessions SET claimed_until_ms = 0 WHERE id = ?", [session])?;
        Ok(writing.commit()?)
    }

    /// A message that a person has withdrawn must not come back after a loss of power.
    pub(super) fn dequeue(&mut self, key: &SessionKey, id: &str) -> Result<(), Fault> {
        let (writing, _) = self.begin(Commit::Synced)?;
        writing.execute(
            "DELETE FROM queue WHERE id = ?
                AND session = (SELECT s.id FROM sessions s WHERE app = ? AND user = ? AND name = ?)",
            [id, &key.app, &key.user, &key.id],
        )?;
        Ok(writing.commit()?)
    }
}

pub(super) fn queued(connection: &Connection, key: &SessionKey) -> Result<Vec<Queued>, Fault> {
    let session = find(connection, key)?.row;
    let mut select = connection
        .prepare_cached("SELECT id, body FROM queue WHERE session = ? ORDER BY position")?;
    let entries = select.query_map([session], |row| {
        Ok(Queued::new(row.get::<_, String>(0)?, row.get::<_, String>(1)?))
    })?;
    Ok(entries.collect::<Result<_, _>>()?)
}
