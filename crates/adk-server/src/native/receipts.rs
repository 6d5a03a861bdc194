//! Lists how each of a session's calls was closed.

use std::future::ready;

use adk_core::{Event, EventKind, summary::Summary};
use axum::response::Response;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use crate::{refusal::Refusal, respond, target::Target};

pub(crate) async fn list(target: Target) -> Result<Response, Refusal> {
    let info = target.info().await?;
    let (mut before, now) = (Summary::default(), target.summary().await?);
    let receipts = target.events(0, info.events).try_filter_map(move |event| {
        let shown = describe(&event, &before, &now);
        before.apply(&event);
        ready(Ok(shown))
    });
    Ok(respond::array(String::new(), receipts, ""))
}

/// Returns the event, if it is a receipt, with what was known of its call before it and is now.
fn describe(event: &Event, before: &Summary, now: &Summary) -> Option<Value> {
    let EventKind::Receipt(receipt) = &event.kind else { return None };
    let id = &receipt.result.call;
    let (open, settled) = (before.open_call(id), now.settlement(id));
    let started_ms = open.and_then(|open| open.started_ms);
    let mut shown = json!(event);
    shown["call"] = json!(open.map(|open| &open.call));
    shown["duration_ms"] = json!(started_ms.map(|at| event.time_ms.saturating_sub(at)));
    shown["in_doubt"] = json!(receipt.in_doubt() && settled.is_none());
    shown["settled"] = json!(settled);
    Some(shown)
}
