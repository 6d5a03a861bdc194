//! Reads a request's body within the limits on its bytes and time, and its JSON within those on
//! depth and the number of values.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::StatusCode,
};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use crate::{fields::Fields, refusal::Refusal, routes::Service};

const MAX_DEPTH: usize = 100;

/// A parsed value can take 40 times the bytes of its text, so the bytes alone are no limit.
const MAX_VALUES: usize = 1_000_000;

/// The JSON reader parses the string under such a key as more JSON, which no limit has measured.
const RESERVED_KEY: &str = "$serde_json::private::";

impl FromRequest<Arc<Service>> for Fields {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Refusal> {
        let (bytes, _) = read(request.into_body(), &service.bodies, service.patience).await?;
        Fields::body(parse(&bytes)?)
    }
}

/// The memory that one kind of body may take.
pub(crate) struct Room {
    /// The bytes of one body.
    limit: usize,
    /// A permit for each byte of all of them.
    free: Semaphore,
}

impl Room {
    pub(crate) fn new(limit: usize, largest_at_once: usize) -> Self {
        let free = limit.saturating_mul(largest_at_once).min(Semaphore::MAX_PERMITS);
        Self { limit, free: Semaphore::new(free) }
    }
}

/// Returns a body, and the room that it takes.
pub(crate) async fn read(
    body: Body,
    room: &Room,
    patience: Duration,
) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
    timeout(patience, receive(body, room)).await.map_err(|_| {
        let why = format!("the body did not arrive within {patience:?}");
        Refusal::new(StatusCode::REQUEST_TIMEOUT, why)
    })?
}

async fn receive(body: Body, all: &Room) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
    let limit = all.limit;
    let too_large = || {
        let why = format!("the body is over the limit of {limit} bytes; send less at a time");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    let crowded = || {
        let why = "this server is receiving all the bodies that it has room for; try again shortly";
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, why)
    };
    let mut room = all.free.try_acquire_many(0).map_err(|_| crowded())?;
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body broke off"))?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        let size = u32::try_from(chunk.len()).map_err(|_| too_large())?;
        room.merge(all.free.try_acquire_many(size).map_err(|_| crowded())?);
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes, room))
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Value, Refusal> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii();
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    check_size(bytes)?;
    serde_json::from_slice(bytes).map_err(|error| Refusal {
        status: StatusCode::UNPROCESSABLE_ENTITY,
        detail: json!([{"type": "json_invalid", "loc": ["body"], "msg": format!("Invalid JSON: {error}")}]),
    })
}

/// Measures the text before anything is built from it.
fn check_size(text: &[u8]) -> Result<(), Refusal> {
    let (mut depth, mut values, mut quoted) = (0usize, 1, false);
    let mut last_string = None;
    let mut bytes = text.iter().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' if quoted => quoted = false,
            b'"' => (quoted, last_string) = (true, Some(index)),
            b'\\' => drop(bytes.next()),
            _ if quoted => {}
            b':' => last_string.take().map_or(Ok(()), |start| check_key(&text[start..index]))?,
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Refusal::invalid(format!("the body nests more than {MAX_DEPTH} deep")));
        }
        if values > MAX_VALUES {
            let why = format!("the body has more than {MAX_VALUES} values; send less at a time");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
        }
    }
    Ok(())
}

/// Takes a key with its quotes, since any of its letters may be written as an escape.
fn check_key(literal: &[u8]) -> Result<(), Refusal> {
    if serde_json::from_slice::<String>(literal).is_ok_and(|key| key.starts_with(RESERVED_KEY)) {
        return Err(Refusal::invalid(format!("no key may start with {RESERVED_KEY}; rename it")));
    }
    Ok(())
}
