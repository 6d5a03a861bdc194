//! The routes that ADK lacks. They speak the log's own format.

pub(crate) mod events;
pub(crate) mod files;
pub(crate) mod fork;
pub(crate) mod jobs;
pub(crate) mod overview;
pub(crate) mod queue;
pub(crate) mod receipts;
pub(crate) mod requests;
pub(crate) mod search;
pub(crate) mod turns;
pub(crate) mod waits;

use adk_core::Event;
use adk_runner::RunEvent;
use axum::response::sse::Event as Frame;
use serde_json::json;

use crate::{refusal::Refusal, respond};

/// The id of a stored event's frame is its position, from which a client can follow on.
fn frame(event: Result<RunEvent, impl Into<Refusal>>) -> Frame {
    match event {
        Err(error) => failure(error.into()),
        Ok(RunEvent::Event(event)) => Frame::default().id(event.seq.to_string()).data(text(&event)),
        Ok(provisional) => respond::frame(&json!(provisional)),
    }
}

/// This goes around `Value`, so that what a newer version wrote stays as it was.
fn text(event: &Event) -> String {
    serde_json::to_string(event).unwrap_or_default()
}

/// The last frame of a stream that failed, with the status that it is too late to send.
fn failure(Refusal { status, detail }: Refusal) -> Frame {
    respond::frame(&json!({"type": "error", "status": status.as_u16(), "detail": detail}))
}
