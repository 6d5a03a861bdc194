//! Takes a job's result from a webhook. The token in the path is all that its sender has to show.

use adk_runner::{Delivery, DeliveryError, session_of_job};
use axum::{
    extract::{Path, Request, State},
    http::header,
    response::Response,
};
use serde_json::{Value, json};

use crate::{body, caller::Caller, refusal::Refusal, respond, service::Shared};

pub(crate) async fn deliver(
    State(service): Shared,
    Path(token): Path<String>,
    request: Request,
) -> Result<Response, Refusal> {
    let unknown = || Refusal::from(DeliveryError::Unknown);
    let key = session_of_job(&token).ok_or_else(unknown)?;
    let agent = &service.apps.get(&key.app).ok_or_else(unknown)?.agent;
    // Nobody without a token makes the server read a body.
    if !agent.has_job(&token).await? {
        return Err(unknown());
    }
    let media_type = request.headers().get(header::CONTENT_TYPE);
    let is_json = media_type.and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains("json"));
    let caller = Caller::User(key.user);
    let (bytes, _room) = service.read_body(request.into_body(), &service.bodies, &caller).await?;
    // Many senders label their JSON as a form or as text.
    let result = match body::parse(&bytes) {
        Err(_) if !is_json => Value::from(String::from_utf8_lossy(&bytes)),
        parsed => parsed?,
    };
    let status = match agent.deliver(&token, result).await? {
        Delivery { is_late: true, .. } => "late",
        Delivery { is_first: true, .. } => "accepted",
        _ => "repeated",
    };
    Ok(respond::json(&json!({ "status": status })))
}
