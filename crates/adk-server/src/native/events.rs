//! Reads a session's log from a position, or follows it.

use adk_core::StoreError;
use axum::{
    extract::{Query, State, rejection::QueryRejection},
    http::HeaderMap,
    response::Response,
};
use futures_util::{StreamExt, TryStreamExt};
use serde::Deserialize;

use super::{frame, text};
use crate::{refusal::Refusal, respond, service::Shared, target::Target};

#[derive(Deserialize)]
pub(crate) struct Position {
    #[serde(default)]
    after: u64,
}

pub(crate) async fn read(
    State(service): Shared,
    target: Target,
    position: Result<Query<Position>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let after = match headers.get("last-event-id") {
        Some(id) => (id.to_str().ok().and_then(|id| id.parse().ok()))
            .ok_or_else(|| Refusal::invalid("a Last-Event-ID must be an event's position"))?,
        None => position?.after,
    };
    let info = target.info().await?;
    if !respond::wants_events(&headers) {
        let events = target.events(after, info.events).map_ok(|event| text(&event));
        return Ok(respond::array(String::new(), events, ""));
    }

    let place =
        service.followers.take(service.access.quota(target.caller()), &target.key().user)?;
    let until_drain = async move {
        let _held = place;
        service.runs.closed().await;
    };
    let events = target.session().follow(after).map_err(|error| match error {
        StoreError::NotFound(_) => Refusal::not_found("the session was deleted"),
        error => error.into(),
    });
    Ok(respond::events(events.map(frame).take_until(until_drain)))
}
