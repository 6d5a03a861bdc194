//! Reads a request's body within the limits on its bytes, and its JSON within those on
//! depth and the number of values.

use adk_internal::decode;
use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::{
    refusal::Refusal,
    shares::{Holding, Quota, Shares, Shortage},
};

const MAX_DEPTH: usize = 100;

/// A parsed value can take 40 times the bytes of its text, so the bytes alone are no limit.
const MAX_VALUES: usize = 1_000_000;

/// The JSON reader parses the string under such a key as more JSON, which no limit has measured.
const RESERVED_KEY: &str = "$serde_json::private::";

/// The memory that one kind of body may take.
pub(crate) struct Room {
    /// The bytes of one body.
    limit: usize,
    /// The bytes of all of them.
    shares: Shares,
}

impl Room {
    pub(crate) fn new(limit: usize, largest_at_once: usize) -> Self {
        Self { limit, shares: Shares::new(limit.saturating_mul(largest_at_once)) }
    }

    /// Returns a body, and the memory that it takes of the share of `user`.
    pub(crate) async fn receive(
        &self,
        body: Body,
        user: &str,
        quota: Quota,
    ) -> Result<(Vec<u8>, Holding), Refusal> {
        let (limit, mut held) = (self.limit, self.shares.open(user, quota));
        let too_large = || {
            let why = format!("the body is over the limit of {limit} bytes; send less at a time");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk =
                chunk.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body broke off"))?;
            if bytes.len() + chunk.len() > limit {
                return Err(too_large());
            }
            held.grow(chunk.len()).map_err(crowded)?;
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, held))
    }
}

fn crowded(shortage: Shortage) -> Refusal {
    let why = match shortage {
        Shortage::Server => {
            "this server is receiving all the bodies that it has room for; try again shortly"
        }
        Shortage::User => {
            "this user's bodies fill a whole share of the server's room; send fewer at a time"
        }
    };
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, why)
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Value, Refusal> {
    let text = decode(bytes).exact();
    // The parser says where bytes that are not text go wrong.
    let bytes = text.as_deref().map_or(bytes, str::as_bytes).trim_ascii();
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
