//! Makes a session's outline again, when it is behind the log.

use adk_core::{
    SessionKey, StoreError,
    store::{Outline, Query},
};

use super::{access, pool::Pool};
use crate::row::{OutlineColumns, integer};

const PAGE: usize = 512;

const STORE: &str = "
    UPDATE adk.sessions SET outline = $3, status = $4, due_ms = $5, holds_queue = $6,
        needs_person = $7
    WHERE id = $1 AND events = $2";

/// Folds the first `events` of the session with this row id, and stores that if they are all.
pub(super) async fn rebuild(
    pool: &Pool,
    key: &SessionKey,
    session: i64,
    events: u64,
) -> Result<Outline, StoreError> {
    let mut outline = Outline::default();
    loop {
        let query = Query::public().after(outline.position()).limit(PAGE);
        let mut page = access::read(pool, key, query).await?;
        page.retain(|event| event.seq <= events);
        outline.apply(page.iter().map(AsRef::as_ref));
        if page.len() < PAGE {
            break;
        }
    }
    outline.skip_to(events);
    let OutlineColumns { json, status, due_ms, holds_queue, needs_person } =
        OutlineColumns::of(&outline)?;
    let events = integer(events);
    pool.run(
        STORE,
        &[&session, &events, &json, &status, &due_ms, &holds_queue, &needs_person],
        |_| Ok(()),
    )
    .await?;
    Ok(outline)
}
