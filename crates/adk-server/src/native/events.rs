//! Reads a session's log from a position, or follows it.
//!
//! A follower reads the store at its own pace. So it sees the runs of every replica, and nothing
//! is queued for it.

use std::{sync::Arc, time::Duration};

use adk_core::{Event, store::SessionInfo};
use axum::{
    extract::{Query, State, rejection::QueryRejection},
    http::HeaderMap,
    response::Response,
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use tokio::time::sleep;

use super::{failure, stored, text};
use crate::{refusal::Refusal, respond, routes::Shared, target::Target};

/// The pause between two looks at the store. It doubles while the session is quiet.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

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
    // Nothing may follow a failure, or the client would skip the events that could not be read.
    let frames = stream::unfold(Some(Box::pin(follow(target, info, after))), async |events| {
        let mut events = events?;
        Some(match events.next().await? {
            Ok(event) => (stored(&event), Some(events)),
            Err(refusal) => (failure(refusal), None),
        })
    });
    Ok(respond::events(respond::with_heartbeat(frames.take_until(until_drain))))
}

fn follow(
    target: Target,
    info: SessionInfo,
    after: u64,
) -> impl Stream<Item = Result<Arc<Event>, Refusal>> + Send {
    let batches =
        stream::try_unfold((target, info, after), |(target, mut info, after)| async move {
            let mut pause = SHORTEST_PAUSE;
            while info.events <= after {
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
                let same = target.find().await?.filter(|now| now.uid == info.uid);
                info = same.ok_or_else(|| Refusal::not_found("the session was deleted"))?;
            }
            let last = info.events;
            Ok::<_, Refusal>(Some((target.events(after, last), (target, info, last))))
        });
    batches.try_flatten()
}
