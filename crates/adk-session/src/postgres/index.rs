//! The text index: passages in a table, and their terms in a full-text index.

use std::collections::BTreeMap;

use adk_core::{
    Event, SessionKey, StoreError, async_trait,
    index::{self, ENOUGH_PASSAGES, Index, Passage},
    store::{Outline, SessionFilter},
};
use tokio_postgres::Row;

use super::{
    check,
    fault::Fault,
    pool::{Params, Pool},
};
use crate::row::{self, OutlineColumns, integer};

/// The next events of sessions that are behind. A session with none gives one row without an event.
const BEHIND: &str = "
    SELECT e.seq, e.body, s.id, app, user_id, name, unindexed_after, events, outline
    FROM (
        SELECT * FROM adk.sessions WHERE unindexed_after IS NOT NULL AND id BETWEEN $1 AND $2
        ORDER BY id LIMIT 100) s
    LEFT JOIN LATERAL (
        SELECT seq, body FROM adk.events
        WHERE session = s.id AND seq > unindexed_after AND NOT private ORDER BY seq LIMIT $3) e ON true
    ORDER BY s.id, e.seq";

const EVENTS_AT_A_TIME: usize = 50;

/// A page is stored only where the session's index still ends, so no page is stored twice. The
/// session's outline is brought along.
const CATCH_UP: &str = "
    WITH s AS (
        UPDATE adk.sessions s SET unindexed_after = nullif(page.through, events),
            passages = passages + json_array_length(page.added::json),
            outline = page.outline, status = page.status, due_ms = page.due_ms,
            holds_queue = page.holds_queue, needs_person = page.needs_person
        FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::text[],
                $7::bigint[], $8::boolean[], $9::boolean[])
            AS page (id, after, through, added, outline, status, due_ms, holds_queue, needs_person)
        WHERE s.id = page.id AND unindexed_after = page.after
        RETURNING s.id, passages, page.added)
    SELECT adk.add_passages(id, passages, added::json) FROM s";

const NEWEST: &str = "
    SELECT adk.newest_passages(query::tsquery, $2)
    FROM unnest($1::text[]) WITH ORDINALITY AS q (query, n) ORDER BY n";

const LOAD: &str = "
    SELECT p.id, app, user_id, name, seq, start, origin, terms FROM adk.passages p,
        LATERAL (SELECT * FROM adk.sessions WHERE id = p.id >> 24 LIMIT 1) s
    WHERE p.id = ANY ($1)";

/// Returns the passages of these events, as `adk.add_passages` takes them.
pub(super) fn passages<'a>(
    key: &SessionKey,
    events: impl IntoIterator<Item = &'a Event>,
) -> String {
    serde_json::json!(index::passages(key, events)).to_string()
}

fn key(row: &Row) -> Result<SessionKey, Fault> {
    let text = |column| row.try_get::<_, String>(column);
    Ok(SessionKey::new(text("app")?, text("user_id")?, text("name")?))
}

/// Some events of one session, from where its index ends.
struct Page {
    key: SessionKey,
    after: i64,
    log_length: i64,
    outline: Outline,
    events: Vec<Event>,
}

impl Page {
    fn through(&self) -> i64 {
        let last_of_full_page = self.events.get(EVENTS_AT_A_TIME - 1);
        last_of_full_page.map_or(self.log_length, |event| event.seq as i64)
    }

    /// An outline that does not end where the page begins is left for the next writer to make.
    fn outline(&self) -> Result<OutlineColumns, StoreError> {
        let mut outline = self.outline.clone();
        if outline.position() == self.after as u64 {
            outline.apply(&self.events);
            outline.skip_to(self.through() as u64);
        }
        OutlineColumns::of(&outline)
    }
}

fn pages(rows: Vec<Row>) -> Result<BTreeMap<i64, Page>, Fault> {
    let mut pages = BTreeMap::new();
    for row in &rows {
        let (after, log_length) = (row.try_get("unindexed_after")?, row.try_get("events")?);
        let outline = row::outline(row.try_get("outline")?);
        let empty = Page { key: key(row)?, after, log_length, outline, events: Vec::new() };
        pages.entry(row.try_get("id")?).or_insert(empty).events.extend(check::event(row)?);
    }
    Ok(pages)
}

/// Indexes the events that older programs wrote, in the session with this row id or else in all.
/// It may be cut off at any point, and any number of programs may do it at once.
pub(super) async fn catch_up(pool: &Pool, session: Option<i64>) -> Result<(), StoreError> {
    let (mut first, last) = session.map_or((0, i64::MAX), |id| (id, id));
    loop {
        let pages = pool.run(BEHIND, &[&first, &last, &integer(EVENTS_AT_A_TIME)], pages).await?;
        let ids: Vec<i64> = pages.keys().copied().collect();
        let Some(lowest) = ids.first() else { return Ok(()) };
        first = *lowest;
        let columns = |page: &Page| (page.after, page.through(), passages(&page.key, &page.events));
        let (after, through, added): (Vec<_>, Vec<_>, Vec<_>) =
            pages.values().map(columns).collect();
        let outlines = pages.values().map(Page::outline).collect::<Result<Vec<_>, _>>()?;
        let (json, status, due, holds, needs): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = outlines
            .into_iter()
            .map(|it| (it.json, it.status, it.due_ms, it.holds_queue, it.needs_person))
            .collect();
        let params: Params<'_> =
            &[&ids, &after, &through, &added, &json, &status, &due, &holds, &needs];
        pool.run(CATCH_UP, params, |_| Ok(())).await?;
    }
}

#[async_trait]
impl Index for Pool {
    async fn count(&self, filter: &SessionFilter) -> Result<u64, StoreError> {
        let statement = format!(
            "SELECT coalesce(sum(passages), 0)::bigint FROM (
                SELECT passages FROM adk.sessions WHERE {} AND passages > 0 LIMIT {ENOUGH_PASSAGES}) s",
            row::conditions(filter, "user_id")
        );
        let read =
            |rows: Vec<Row>| Ok(rows.first().map_or(Ok(0), |row| row.try_get::<_, i64>(0))?);
        Ok(self.run(&statement, &[&filter.app, &filter.user, &filter.id], read).await? as u64)
    }

    async fn newest(
        &self,
        groups: Vec<Vec<String>>,
        limit: usize,
    ) -> Result<Vec<Vec<i64>>, StoreError> {
        let queries: Vec<String> =
            groups.iter().map(|terms| format!("'{}'", terms.join("' & '"))).collect();
        let read = |rows: Vec<Row>| rows.iter().map(|row| Ok(row.try_get(0)?)).collect();
        self.run(NEWEST, &[&queries, &integer(limit)], read).await
    }

    async fn load(&self, ids: Vec<i64>) -> Result<Vec<(i64, SessionKey, Passage)>, StoreError> {
        let entry = |row: &Row| -> Result<_, Fault> {
            let passage = Passage {
                seq: row.try_get("seq")?,
                start: row.try_get("start")?,
                origin: row.try_get("origin")?,
                terms: row.try_get("terms")?,
            };
            Ok((row.try_get("id")?, key(row)?, passage))
        };
        self.run(LOAD, &[&ids], |rows| rows.iter().map(entry).collect()).await
    }
}
