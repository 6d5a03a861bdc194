//! What a list of sessions says of each.

use serde_json::{Value, json};

use super::{SessionInfo, SessionStore, StoreError};
use crate::summary::Summary;

/// Summarises a listed session's title, standing and doubts, mostly without reading its log.
pub async fn listed_summary<S: SessionStore + ?Sized>(
    store: &S,
    info: &SessionInfo,
) -> Result<Summary, StoreError> {
    match info.outline.summary(info.events) {
        Some(summary) => Ok(summary),
        None => Summary::read_from(store, &info.key).await,
    }
}

/// Returns a session as the command and the server list it.
pub fn listed_json(info: &SessionInfo, summary: &Summary) -> Value {
    let mut session = json!(info);
    session["title"] = json!(summary.title());
    session["status"] = json!(summary.standing());
    session["in_doubt"] = json!(summary.in_doubt());
    if let Some(due_ms) = info.outline.wakes_at_ms() {
        session["due_ms"] = json!(due_ms);
    }
    session
}
