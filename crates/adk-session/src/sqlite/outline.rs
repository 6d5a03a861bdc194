//! Keeps a session's outline in step with its log.

use adk_core::store::Outline;
use rusqlite::{Connection, params};

use super::{check, fault::Fault};
use crate::row::{self, OutlineColumns};

/// Returns the outline of the session with this row id, which is first made again if it is behind.
pub(super) fn current(writing: &Connection, session: i64) -> Result<Outline, Fault> {
    let (stored, events) = writing
        .prepare_cached("SELECT outline, events FROM sessions WHERE id = ?")?
        .query_row([session], |row| {
            Ok((row::outline(row.get_ref(0)?.as_str().ok()), row.get::<_, i64>(1)? as u64))
        })?;
    if stored.covers(events) {
        return Ok(stored);
    }
    let mut outline = Outline::default();
    let mut select = writing.prepare_cached(
        "SELECT seq, body FROM events WHERE session = ? AND NOT private ORDER BY seq",
    )?;
    for event in select.query_map([session], check::event)? {
        outline.apply([&event?]);
    }
    outline.skip_to(events);
    let OutlineColumns { json, status, due_ms, holds_queue, needs_person } =
        OutlineColumns::of(&outline)?;
    writing
        .prepare_cached(
            "UPDATE sessions SET outline = ?, status = ?, due_ms = ?, holds_queue = ?, needs_person = ?
             WHERE id = ?",
        )?
        .execute(params![json, status, due_ms, holds_queue, needs_person, session])?;
    Ok(outline)
}
