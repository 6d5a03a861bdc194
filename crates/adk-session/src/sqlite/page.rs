//! Lists sessions a page at a time, from indexes that are in the page's order.

use adk_core::store::{Page, PageRequest};
use rusqlite::{Connection, params};

use super::{database::listed, fault::Fault};
use crate::row::{self, integer};

/// Each index begins with the app, so this takes a page of each app and keeps the best.
pub(super) fn read(connection: &mut Connection, request: &PageRequest) -> Result<Page, Fault> {
    let reading = connection.transaction()?;
    let PageRequest { filter, containing, limit, .. } = request;
    let apps: Vec<(String, i64)> = reading
        .prepare_cached(
            "SELECT app, sessions FROM session_counts
             WHERE user = coalesce(?1, '') AND app = coalesce(?2, app)",
        )?
        .query_map(params![filter.user, filter.app], |row| {
            // A damaged name finds nothing, and stops no other.
            Ok((row.get(0).unwrap_or_default(), row.get(1)?))
        })?
        .collect::<Result<_, _>>()?;
    let conditions = row::page_conditions(request, "user", "instr");
    let mut select = reading.prepare_cached(&format!(
        "SELECT * FROM sessions WHERE {conditions} AND app = $5
            AND updated_ms <= $6 AND (updated_ms < $6 OR (app, user, name) > ($7, $8, $9))
         ORDER BY updated_ms DESC, user, name LIMIT $10"
    ))?;
    let mut count = reading.prepare_cached(&format!(
        "SELECT count(*) FROM sessions WHERE {conditions} AND app = $5"
    ))?;

    let status = request.standing.map(|standing| standing.to_string());
    let (time, after) = row::page_start(request);
    let (mut sessions, mut total) = (Vec::new(), 0);
    for (app, known) in apps {
        let which = params![filter.user, filter.id, status, containing, app];
        let place = params![time, after.app, after.user, after.id, integer(*limit)];
        sessions.extend(listed(select.query(&*[which, place].concat())?)?);
        total += match row::is_counted(request) {
            true => known,
            false => count.query_row(which, |row| row.get(0))?,
        };
    }
    Ok(Page::new(sessions, *limit, total as u64))
}
