//! Makes sure that a session has no unreadable event, without reading any event twice.

use adk_core::{Event, event::Topic};
use rusqlite::{Connection, Row, params};

use super::{database::Fence, fault::Fault};

/// Reads a row that begins with `seq` and `body`, whatever its bytes are.
pub(super) fn event(row: &Row<'_>) -> rusqlite::Result<Event> {
    let body = row.get_ref(1)?.as_bytes().unwrap_or_default();
    Ok(Event::from_stored(row.get::<_, i64>(0)? as u64, body))
}

/// Checks the events that this build has neither written nor checked, of which there are mostly
/// none. It also indexes them, which a release that imported them unread could not do.
pub(super) fn new_events(writing: &Connection, session: &Fence) -> Result<(), Fault> {
    let mut select = writing.prepare_cached(
        "SELECT seq, body, private, topic FROM events
         WHERE session = ?1 AND seq > (SELECT checked FROM sessions WHERE id = ?1) ORDER BY seq",
    )?;
    let mut rows = select.query([session.row])?;
    let (mut last, mut misfiled) = (None, Vec::new());
    while let Some(row) = rows.next()? {
        let event = event(row)?;
        event.check_readable(&session.info.key)?;
        let (seq, private, topic) = (event.seq as i64, event.is_private(), event.topic());
        let filed: (bool, Option<String>) = (row.get(2)?, row.get(3)?);
        if (filed.0, filed.1.as_deref()) != (private, topic.as_ref().map(Topic::as_str)) {
            misfiled.push((seq, private, topic));
        }
        last = Some(seq);
    }
    for (seq, private, topic) in misfiled {
        writing.execute(
            "UPDATE events SET private = ?, topic = ? WHERE session = ? AND seq = ?",
            params![private, topic.as_ref().map(Topic::as_str), session.row, seq],
        )?;
    }
    if let Some(last) = last {
        writing.execute("UPDATE sessions SET checked = ? WHERE id = ?", [last, session.row])?;
    }
    Ok(())
}
