//! Shows what a model was asked at one of its steps.

use axum::{
    extract::{Path, rejection::PathRejection},
    response::Response,
};
use serde::Deserialize;
use serde_json::json;

use crate::{refusal::Refusal, respond, target::Target};

#[derive(Deserialize)]
pub(crate) struct Step {
    seq: u64,
}

pub(crate) async fn read(
    target: Target,
    step: Result<Path<Step>, PathRejection>,
) -> Result<Response, Refusal> {
    let seq = step?.seq;
    let request = target.session().request_of(seq).await?;
    let request =
        request.ok_or_else(|| Refusal::not_found(format!("event {seq} is not a model's reply")))?;
    let mut shown = json!({"messages": *request.messages});
    // The conversation is the user's own. How the agent is set up is its operator's.
    if target.caller().user().is_none() {
        let tools = request.tools.iter().map(
            |spec| json!({"name": spec.name, "description": spec.description, "schema": spec.schema}),
        );
        shown["instruction"] = json!(*request.instruction);
        shown["tools"] = tools.collect();
    }
    Ok(respond::json(&shown))
}
