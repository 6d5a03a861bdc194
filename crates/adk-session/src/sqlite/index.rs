//! The text index: passages in a table, and their terms in FTS5.

use adk_core::{
    Event, SessionKey, StoreError, async_trait,
    index::{self, ENOUGH_PASSAGES, Index, MAX_PASSAGES, PASSAGE_BITS, Passage},
    store::SessionFilter,
};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};

use super::{check, fault::Fault, outline, thread::Thread};
use crate::row::{self, integer};

/// How many passages enter FTS5 together. Until then, a search reads them one by one.
const BATCH: i64 = 512;

/// Adds passages to the session with this row id.
pub(super) fn add(writing: &Connection, session: i64, passages: &[Passage]) -> Result<(), Fault> {
    if passages.is_empty() {
        return Ok(());
    }
    let before: i64 = writing
        .prepare_cached("SELECT passages FROM sessions WHERE id = ?")?
        .query_row([session], |row| row.get(0))?;
    writing
        .prepare_cached("UPDATE sessions SET passages = ? WHERE id = ?")?
        .execute([before + integer(passages.len()), session])?;
    for (Passage { seq, start, origin, terms }, place) in passages.iter().zip(before..MAX_PASSAGES)
    {
        let id = session << PASSAGE_BITS | place;
        writing
            .prepare_cached("INSERT INTO passages VALUES (?, ?, ?, ?, ?)")?
            .execute(params![id, seq, start, origin, terms])?;
        writing.prepare_cached("INSERT INTO recent_passages VALUES (?)")?.execute([id])?;
    }
    let recent: i64 = writing
        .prepare_cached("SELECT count(*) FROM recent_passages")?
        .query_row([], |row| row.get(0))?;
    if recent >= BATCH {
        writing.execute_batch(
            "INSERT INTO passage_terms (rowid, terms)
             SELECT id, terms FROM passages WHERE id IN recent_passages ORDER BY id;
             DELETE FROM recent_passages",
        )?;
    }
    Ok(())
}

/// Indexes the events that an older program added to the session with this row id, if any.
pub(super) fn catch_up(writing: &Connection, session: i64) -> Result<(), Fault> {
    let behind = writing
        .prepare_cached(
            "SELECT app, user, name, unindexed_after FROM sessions
             WHERE id = ? AND unindexed_after IS NOT NULL",
        )?
        .query_row([session], |row| Ok((key(row)?, row.get::<_, i64>(3)?)))
        .optional()?;
    let Some((key, after)) = behind else { return Ok(()) };
    let mut select = writing.prepare_cached(
        "SELECT seq, body FROM events WHERE session = ? AND seq > ? AND NOT private ORDER BY seq",
    )?;
    for event in select.query_map([session, after], check::event)? {
        let event: Event = event?;
        add(writing, session, &index::passages(&key, [&event]))?;
    }
    writing
        .prepare_cached("UPDATE sessions SET unindexed_after = NULL WHERE id = ?")?
        .execute([session])?;
    Ok(())
}

fn sessions_behind(connection: &Connection) -> rusqlite::Result<Vec<i64>> {
    let mut select = connection.prepare(
        "SELECT id FROM sessions INDEXED BY unindexed_sessions WHERE unindexed_after IS NOT NULL",
    )?;
    select.query_map([], |row| row.get(0))?.collect()
}

/// Indexes and outlines all that older programs wrote. A migration does this in its own transaction.
pub(super) fn catch_up_on_all(writing: &Connection) -> Result<(), Fault> {
    for session in sessions_behind(writing)? {
        catch_up(writing, session)?;
        outline::current(writing, session)?;
    }
    Ok(())
}

/// Indexes what older programs that were still running wrote after the migration.
pub(super) fn catch_up_after_migration(connection: &mut Connection) -> Result<(), Fault> {
    if !sessions_behind(connection)?.is_empty() {
        let writing = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        catch_up_on_all(&writing)?;
        writing.commit()?;
    }
    Ok(())
}

/// Reads a row that begins with the app, the user and the name. A damaged one stops no migration.
fn key(row: &Row<'_>) -> rusqlite::Result<SessionKey> {
    let text = |column: usize| {
        row.get_ref(column).map(|text| String::from_utf8_lossy(text.as_bytes().unwrap_or_default()))
    };
    Ok(SessionKey::new(text(0)?, text(1)?, text(2)?))
}

fn count(connection: &Connection, filter: &SessionFilter) -> Result<u64, Fault> {
    let conditions = row::conditions(filter, "user");
    let mut select =
        connection.prepare_cached(&format!("SELECT passages FROM sessions WHERE {conditions}"))?;
    let mut rows = select.query(params![filter.app, filter.user, filter.id])?;
    let mut count = 0;
    while count < ENOUGH_PASSAGES
        && let Some(row) = rows.next()?
    {
        count += row.get::<_, i64>(0)? as u64;
    }
    Ok(count)
}

fn ends(connection: &Connection) -> Result<Vec<SessionKey>, Fault> {
    let mut select = connection.prepare_cached(
        "SELECT * FROM (SELECT app, user, name FROM sessions ORDER BY app, user LIMIT 1) UNION ALL
         SELECT * FROM (SELECT app, user, name FROM sessions ORDER BY app DESC, user DESC LIMIT 1)",
    )?;
    Ok(select.query_map([], key)?.collect::<Result<_, _>>()?)
}

fn newest(
    connection: &mut Connection,
    groups: &[Vec<String>],
    limit: usize,
) -> Result<Vec<Vec<i64>>, Fault> {
    let reading = connection.transaction()?;
    let recent: Vec<(i64, String)> = reading
        .prepare_cached("SELECT id, ' ' || terms || ' ' FROM passages WHERE id IN recent_passages")?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    let mut select = reading.prepare_cached(
        "SELECT rowid FROM passage_terms WHERE passage_terms MATCH ? ORDER BY rowid DESC LIMIT ?",
    )?;
    let mut lists = Vec::new();
    for terms in groups {
        let all = format!("\"{}\"", terms.join("\" AND \""));
        let found = select.query_map(params![all, integer(limit)], |row| row.get(0))?;
        let mut ids: Vec<i64> = found.collect::<Result<_, _>>()?;
        let spaced: Vec<String> = terms.iter().map(|term| format!(" {term} ")).collect();
        let also = recent.iter().filter(|(_, own)| spaced.iter().all(|term| own.contains(term)));
        ids.extend(also.map(|(id, _)| id));
        ids.sort_by(|a, b| b.cmp(a));
        ids.truncate(limit);
        lists.push(ids);
    }
    Ok(lists)
}

fn load(connection: &Connection, ids: &[i64]) -> Result<Vec<(i64, SessionKey, Passage)>, Fault> {
    let mut select = connection.prepare_cached(
        "SELECT app, user, name, p.id, seq, start, origin, terms FROM json_each(?) wanted
         CROSS JOIN passages p ON p.id = wanted.value CROSS JOIN sessions s ON s.id = p.id >> 24",
    )?;
    let rows = select.query_map([serde_json::to_string(ids)?], |row| {
        let (seq, start, origin, terms) = (row.get(4)?, row.get(5)?, row.get(6)?, row.get(7)?);
        Ok((row.get(3)?, key(row)?, Passage { seq, start, origin, terms }))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

#[async_trait]
impl Index for Thread {
    async fn count(&self, filter: &SessionFilter) -> Result<u64, StoreError> {
        let filter = filter.clone();
        self.run(move |db| count(&db.connection, &filter)).await
    }

    async fn ends(&self) -> Result<Vec<SessionKey>, StoreError> {
        self.run(|db| ends(&db.connection)).await
    }

    async fn newest(
        &self,
        groups: Vec<Vec<String>>,
        limit: usize,
    ) -> Result<Vec<Vec<i64>>, StoreError> {
        self.run(move |db| newest(&mut db.connection, &groups, limit)).await
    }

    async fn load(&self, ids: Vec<i64>) -> Result<Vec<(i64, SessionKey, Passage)>, StoreError> {
        self.run(move |db| load(&db.connection, &ids)).await
    }
}
