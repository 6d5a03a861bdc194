//! Makes sure that a session has no unreadable event, without reading any event twice.

use adk_core::{Event, SessionKey, StoreError, event::EVENT_READER};
use tokio_postgres::Row;

use super::{fault::Fault, pool::Pool};

const PAGE: &str =
    "SELECT seq, body FROM adk.events WHERE session = $1 AND seq > $2 ORDER BY seq LIMIT 512";

/// The events are also indexed, which a release that imported them unread could not do.
const MARK: &str = "
    WITH indexed AS (
        UPDATE adk.events e SET private = n.private, topic = sha256(n.topic)
        FROM unnest($5::bigint[], $6::boolean[], $7::bytea[]) AS n (seq, private, topic)
        WHERE e.session = $1 AND e.seq = n.seq
            AND (e.private, e.topic) IS DISTINCT FROM (n.private, sha256(n.topic)))
    UPDATE adk.sessions SET checked = $3 WHERE id = $1 AND checked = $2 AND checked_by = $4";

/// Reads a row that begins with `seq` and `body`. A row of nulls is no event.
pub(super) fn event(row: &Row) -> Result<Option<Event>, Fault> {
    let Some(seq) = row.try_get::<_, Option<i64>>(0)? else { return Ok(None) };
    Ok(Some(Event::from_stored(seq as u64, row.try_get::<_, &str>(1)?.as_bytes())))
}

/// Returns the columns by which events are found: whether each is private, and its topic.
pub(super) fn index<'a>(
    events: impl Iterator<Item = &'a Event>,
) -> (Vec<bool>, Vec<Option<Vec<u8>>>) {
    let topic = |event: &Event| Some(event.topic()?.as_str().into());
    events.map(|event| (event.is_private(), topic(event))).unzip()
}

/// Checks the events after position `checked` of the session with this row id.
pub(super) async fn new_events(
    pool: &Pool,
    key: &SessionKey,
    session: i64,
    mut checked: i64,
) -> Result<(), StoreError> {
    loop {
        let read = |rows: Vec<Row>| rows.iter().filter_map(|row| event(row).transpose()).collect();
        let events: Vec<Event> = pool.run(PAGE, &[&session, &checked], read).await?;
        events.iter().try_for_each(|event| event.check_readable(key))?;
        let seqs: Vec<i64> = events.iter().map(|event| event.seq as i64).collect();
        let Some(&last) = seqs.last() else { return Ok(()) };
        let (private, topics) = index(events.iter());
        pool.run(
            MARK,
            &[&session, &checked, &last, &EVENT_READER, &seqs, &private, &topics],
            |_| Ok(()),
        )
        .await?;
        checked = last;
    }
}
