//! The three kinds of response. A streamed one makes its next item only when the client has read
//! the last, so a slow client holds no more than a buffer.

use std::{convert::Infallible, fmt::Display, io, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{Event as Frame, KeepAlive, Sse},
    },
};
use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;

use crate::refusal::Refusal;

const JSON: [(&str, &str); 1] = [("content-type", "application/json")];

/// Proxies close a response that is silent for a minute or so.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub(crate) fn json(value: &Value) -> Response {
    (JSON, value.to_string()).into_response()
}

pub(crate) fn accepted(value: &Value) -> Response {
    (StatusCode::ACCEPTED, json(value)).into_response()
}

/// Streams items that display as JSON, in an array between two pieces of text. A failure breaks the
/// connection, so that no client can take a part for the whole.
pub(crate) fn array(
    before: String,
    items: impl Stream<Item = Result<impl Display, Refusal>> + Send + 'static,
    after: &'static str,
) -> Response {
    let items = items.enumerate().map(|(index, item)| match item {
        Ok(item) => Ok(format!("{}{item}", if index == 0 { "" } else { "," })),
        Err(refusal) => Err(io::Error::other(refusal.detail.to_string())),
    });
    let text = |text: String| stream::iter([Ok(text)]);
    let body = text(before + "[").chain(items).chain(text(format!("]{after}")));
    (JSON, Body::from_stream(body)).into_response()
}

/// Streams server-sent events, and fills the silences between them with comments.
pub(crate) fn events(frames: impl Stream<Item = Frame> + Send + 'static) -> Response {
    let headers =
        [("content-type", "text/event-stream; charset=utf-8"), ("x-accel-buffering", "no")];
    let events = Sse::new(frames.map(Ok::<_, Infallible>));
    (headers, events.keep_alive(KeepAlive::new().interval(HEARTBEAT))).into_response()
}

pub(crate) fn frame(data: &Value) -> Frame {
    Frame::default().data(data.to_string())
}

pub(crate) fn wants_events(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(header::ACCEPT).iter().filter_map(|it| it.to_str().ok());
    accepted.any(|types| types.to_ascii_lowercase().contains("text/event-stream"))
}
