//! Starts, steers and cancels turns. All of it works through any replica.

use std::future::ready;

use adk_core::store::Signal;
use adk_runner::{Input, Run, RunError, RunEvent, SteerError};
use axum::{extract::State, http::HeaderMap, response::Response};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::{files, frame, queue};
use crate::{
    fields::Fields,
    places::Place,
    refusal::Refusal,
    respond,
    service::{Service, Shared},
    target::Target,
};

/// The runner's limit. A run on another replica can't tell the client that it dropped the text.
const MAX_CLARIFICATION_CHARS: usize = 2_000;

pub(crate) async fn start(
    State(service): Shared,
    target: Target,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let mut input = Input::new(body.required::<String>("text")?);
    if let Some(keep) = body.optional("keepWaiting")? {
        input = input.keep_waiting(keep);
    }
    if let Some(name) = body.optional::<String>("workflow")? {
        input = input.workflow(name);
    }
    let input = files::attachments(&target, &mut body).await?.into_iter().fold(input, Input::file);
    let (input, key) =
        target.complete(input, body.optional("state")?.unwrap_or_default(), &headers)?;
    let (is_detached, may_wait) = (body.flag("detach")?, body.flag("queue")?);
    body.finish()?;
    if may_wait {
        return queue::add(&target, input).await;
    }
    let run = target.session().run(input);
    if is_detached {
        return detach(&service, &target, place, run).await;
    }
    let run = service.runs.begin(place, target.key(), run).await?;
    let missed = target.missed(&run, key).await?;
    report(run.after(missed), &headers).await
}

pub(crate) async fn steer(
    State(service): Shared,
    target: Target,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let text: String = body.required("text")?;
    body.finish()?;
    if text.trim().is_empty() || text.chars().count() > MAX_CLARIFICATION_CHARS {
        return Err(SteerError::Length.into());
    }
    match service.runs.holder(&target.session()) {
        Some(run) => run.steer(text)?,
        None => target.store().post(target.key(), Signal::Steer(text)).await?,
    }
    Ok(accepted())
}

pub(crate) async fn cancel(target: Target, mut body: Fields) -> Result<Response, Refusal> {
    let (stops_tools, session) = (body.flag("stop")?, target.session());
    body.finish()?;
    if stops_tools {
        session.stop().await?
    } else {
        session.cancel().await?
    }
    Ok(accepted())
}

/// Lets a run go on without the client, and tells that from where to follow it.
pub(super) async fn detach(
    service: &Service,
    target: &Target,
    place: Place,
    run: Run,
) -> Result<Response, Refusal> {
    Ok(accepted_after(service.runs.detach(place, target.key(), run).await?))
}

pub(super) fn accepted_after(position: u64) -> Response {
    respond::accepted(&json!({"status": "accepted", "after": position}))
}

pub(super) fn accepted() -> Response {
    respond::accepted(&json!({"status": "accepted"}))
}

/// Streams a run, or collects its stored events, as the client prefers.
pub(super) async fn report(
    run: impl Stream<Item = Result<RunEvent, RunError>> + Send + 'static,
    headers: &HeaderMap,
) -> Result<Response, Refusal> {
    if respond::wants_events(headers) {
        let frames = run.map(frame);
        return Ok(respond::events(frames));
    }
    let events = run.try_filter_map(|event| {
        ready(Ok(if let RunEvent::Event(event) = event { Some(json!(event)) } else { None }))
    });
    Ok(respond::json(&Value::Array(events.try_collect().await?)))
}
