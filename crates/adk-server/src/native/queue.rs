//! The messages that wait for a session to be free.

use adk_runner::Input;
use axum::{
    extract::{Path, rejection::PathRejection},
    response::Response,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{refusal::Refusal, respond, target::Target};

#[derive(Deserialize)]
pub(crate) struct Named {
    key: String,
}

pub(super) async fn add(target: &Target, input: Input) -> Result<Response, Refusal> {
    let key = target.session().enqueue(input).await?;
    Ok(respond::accepted(&json!({"status": "queued", "key": key})))
}

pub(crate) async fn list(target: Target) -> Result<Response, Refusal> {
    let waiting = target.session().queued().await?.into_iter();
    Ok(respond::json(&waiting.map(|it| json!({"key": it.key, "message": it.message})).collect()))
}

pub(crate) async fn withdraw(
    target: Target,
    path: Result<Path<Named>, PathRejection>,
) -> Result<Response, Refusal> {
    if target.session().withdraw(&path?.key).await? {
        Ok(respond::json(&Value::Null))
    } else {
        Err(Refusal::not_found("no message with this key waits; its turn may have begun"))
    }
}
