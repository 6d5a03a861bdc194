//! Lists sessions a page at a time, from indexes that are in the page's order.

use adk_core::{
    StoreError,
    store::{Page, PageRequest},
};
use tokio_postgres::Row;

use super::{
    access::{info, parts, searchable},
    pool::{Params, Pool},
};
use crate::row::{self, integer};

/// The apps in which the user `$1` has sessions, or anyone has, and how many.
const APPS: &str = "
    SELECT app AS wanted, sum(sessions)::bigint AS known FROM adk.session_counts
    WHERE user_id = coalesce($1::text, '') AND app = coalesce($5::text, app) GROUP BY app";

/// Each index begins with the app, so this takes a page of each app and keeps the best.
pub(super) async fn read(pool: &Pool, request: &PageRequest) -> Result<Page, StoreError> {
    let conditions = row::page_conditions(request, "user_id", "strpos");
    let count = match row::is_counted(request) {
        true => "known".into(),
        false => format!("(SELECT count(*) FROM adk.sessions WHERE {conditions} AND app = wanted)"),
    };
    // A page without sessions gives one row that has only the total.
    let statement = format!(
        "WITH apps AS ({APPS})
         SELECT * FROM (SELECT coalesce(sum({count}), 0)::bigint AS total FROM apps) t
         LEFT JOIN (
            SELECT s.* FROM apps, LATERAL (
                SELECT app, user_id, name, uid, events, updated_ms, imported_keys, outline
                FROM adk.sessions WHERE {conditions} AND app = wanted AND updated_ms <= $6
                    AND (updated_ms < $6 OR (app, user_id, name) > ($7, $8, $9))
                ORDER BY updated_ms DESC, user_id, name LIMIT $10) s
            ORDER BY updated_ms DESC, app, user_id, name LIMIT $10) page ON true"
    );
    let PageRequest { filter, containing, limit, .. } = request;
    let [user, id, containing, app] = [&filter.user, &filter.id, containing, &filter.app]
        .map(|text| text.as_deref().map(searchable));
    let status = request.standing.map(|standing| standing.to_string());
    let (time, after) = row::page_start(request);
    let [after_app, after_user, after_id] = parts(&after);
    let which: Params<'_> = &[&user, &id, &status, &containing, &app];
    let place: Params<'_> = &[&time, &after_app, &after_user, &after_id, &integer(*limit)];
    pool.run(&statement, &[which, place].concat(), |rows| {
        let total: i64 = rows.first().map_or(Ok(0), |row| row.try_get("total"))?;
        let is_session = |row: &&Row| !matches!(row.try_get::<_, Option<&str>>("uid"), Ok(None));
        let sessions = rows.iter().filter(is_session).map(info).collect::<Result<_, _>>()?;
        Ok(Page::new(sessions, *limit, total as u64))
    })
    .await
}
