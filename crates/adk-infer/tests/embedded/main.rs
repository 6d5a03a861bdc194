//! Tests of the embedded model through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod downloads;
mod folders;
mod hub;
mod login;
mod requests;
mod smollm;
mod tiny;

use std::sync::{Arc, Mutex};

use adk_core::{
    Message, Model, ModelRequest, ModelResponse, ToolSpec,
    model::{Delta, ModelEvent},
};
use adk_infer::{EmbeddedModel, EmbeddedModelBuilder, Progress};
use futures_util::TryStreamExt;
use serde_json::json;

fn ask(text: &str, max_output_tokens: u64) -> ModelRequest {
    let mut request = ModelRequest::new([Message::user(text)]);
    request.settings.max_output_tokens = Some(max_output_tokens);
    request
}

fn weather_tool() -> Arc<Vec<Arc<ToolSpec>>> {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    Arc::new(vec![Arc::new(ToolSpec::new("weather.now", "Tells the weather.", schema))])
}

/// Returns a stream's deltas and the one response that must end it.
async fn collect(model: &EmbeddedModel, request: ModelRequest) -> (Vec<Delta>, ModelResponse) {
    let mut events: Vec<_> = model.stream(request).try_collect().await.unwrap();
    let Some(ModelEvent::Done(response)) = events.pop() else { panic!("no response") };
    let deltas = events.into_iter().map(|event| match event {
        ModelEvent::Delta(delta) => delta,
        _ => panic!("two responses"),
    });
    (deltas.collect(), response)
}

/// Prepares a model, and returns what it reported or its error's message.
async fn prepare(builder: EmbeddedModelBuilder) -> Result<Vec<Progress>, String> {
    let steps = Arc::new(Mutex::new(Vec::new()));
    let sink = steps.clone();
    let model = builder.on_progress(move |step| sink.lock().unwrap().push(step)).build();
    model.map_err(|e| e.to_string())?.prepare().await.map_err(|e| e.to_string())?;
    Ok(steps.lock().unwrap().clone())
}

#[track_caller]
fn assert_fails(result: Result<impl std::fmt::Debug, impl ToString + std::fmt::Debug>, with: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(with), "{message:?} does not say {with:?}");
}
