//! The routes that ADK lacks. They speak the log's own format.

pub(crate) mod events;
pub(crate) mod files;
pub(crate) mod fork;
pub(crate) mod overview;
pub(crate) mod receipts;
pub(crate) mod search;
pub(crate) mod turns;

use adk_core::Event;
use serde_json::json;

use crate::{refusal::Refusal, respond};

/// The frame's id is the event's position, from which a client can follow on.
fn stored(event: &Event) -> String {
    respond::frame(Some(event.seq), &text(event))
}

/// This goes around `Value`, so that what a newer version wrote stays as it was.
fn text(event: &Event) -> String {
    serde_json::to_string(event).unwrap_or_default()
}

/// The last frame of a stream that failed, with the status that it is too late to send.
fn failure(Refusal { status, detail }: Refusal) -> String {
    respond::frame(None, &json!({"type": "error", "status": status.as_u16(), "detail": detail}))
}
