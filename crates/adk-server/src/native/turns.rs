//! Starts, resumes, steers and cancels turns. All of it works through any replica.

use std::{collections::BTreeMap, future::ready};

use adk_core::{StoreError, event::Decision, store::Signal};
use adk_runner::{Input, Resume, Run, RunError, RunEvent, SteerError};
use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::{files, frame, queue};
use crate::{
    fields::Fields,
    places::Place,
    refusal::Refusal,
    respond,
    routes::{Service, Shared},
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
    let input = Input::new(body.required::<String>("text")?);
    let input = files::attachments(&target, &mut body).await?.into_iter().fold(input, Input::file);
    let (input, key) =
        target.complete(input, body.optional("state")?.unwrap_or_default(), &headers)?;
    let (is_detached, may_wait) = (flag(&mut body, "detach")?, flag(&mut body, "queue")?);
    body.finish()?;
    if may_wait {
        return queue::add(&target, input).await;
    }
    let run = target.session().run(input);
    if is_detached {
        return detach(&service, &target, place, run).await;
    }
    let run = service.runs.begin(place, target.key(), run).await?;
    let missed = run.missed(&target, key).await?;
    report(run.after(missed), &headers).await
}

pub(crate) async fn resume(
    State(service): Shared,
    target: Target,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let approve: Vec<String> = body.optional("approve")?.unwrap_or_default();
    let deny: Vec<String> = body.optional("deny")?.unwrap_or_default();
    let settle: BTreeMap<String, bool> = body.optional("settle")?.unwrap_or_default();
    let is_detached = flag(&mut body, "detach")?;
    body.finish()?;
    let resume = approve.into_iter().fold(Resume::new(), Resume::approve);
    let resume = deny.into_iter().fold(resume, Resume::deny);
    let resume = settle.into_iter().fold(resume, |it, (call, happened)| it.settle(call, happened));
    let run = target.session().resume(resume);
    if is_detached {
        return detach(&service, &target, place, run).await;
    }
    let run = service.runs.begin(place, target.key(), run).await?;
    report(run.after(Vec::new()), &headers).await
}

/// Resumes the turn with one decision, or hands the decision to the run that is still going.
pub(crate) async fn decide<const APPROVED: bool>(
    State(service): Shared,
    target: Target,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let call: String = body.required("call")?;
    let is_detached = flag(&mut body, "detach")?;
    body.finish()?;
    let resume = if APPROVED { Resume::new().approve(&*call) } else { Resume::new().deny(&*call) };
    let run = target.session().resume(resume);
    let begun = if is_detached {
        detach(&service, &target, place, run).await
    } else {
        match service.runs.begin(place, target.key(), run).await {
            Ok(run) => return report(run.after(Vec::new()), &headers).await,
            Err(refusal) => Err(refusal),
        }
    };
    match begun {
        Ok(accepted) => Ok(accepted),
        Err(refusal) if refusal.status != StatusCode::CONFLICT => Err(refusal),
        Err(_) if !target.summary().await?.open_call(&call).is_some_and(|it| it.waiting) => {
            Err(Refusal::invalid(format!("call {call:?} is not waiting")))
        }
        Err(busy) => {
            let decision = Signal::Decide(Decision::new(call, APPROVED));
            match target.store().post(target.key(), decision).await {
                Err(StoreError::Idle(_)) => Err(busy),
                posted => Ok(posted.map(|()| accepted())?),
            }
        }
    }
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
    match service.runs.holder(&target) {
        Some(run) => run.steer(text)?,
        None => target.store().post(target.key(), Signal::Steer(text)).await?,
    }
    Ok(accepted())
}

pub(crate) async fn cancel(target: Target, mut body: Fields) -> Result<Response, Refusal> {
    let (stops_tools, session) = (flag(&mut body, "stop")?, target.session());
    body.finish()?;
    if stops_tools {
        session.stop().await?
    } else {
        session.cancel().await?
    }
    Ok(accepted())
}

fn flag(body: &mut Fields, name: &str) -> Result<bool, Refusal> {
    Ok(body.optional(name)?.unwrap_or_default())
}

/// Lets a run go on without the client, and tells that from where to follow it.
async fn detach(
    service: &Service,
    target: &Target,
    place: Place,
    run: Run,
) -> Result<Response, Refusal> {
    let after = service.runs.detach(place, target.key(), run).await?;
    Ok(respond::accepted(&json!({"status": "accepted", "after": after})))
}

fn accepted() -> Response {
    respond::accepted(&json!({"status": "accepted"}))
}

/// Streams a run, or collects its stored events, as the client prefers.
async fn report(
    run: impl Stream<Item = Result<RunEvent, RunError>> + Send + 'static,
    headers: &HeaderMap,
) -> Result<Response, Refusal> {
    if respond::wants_events(headers) {
        let frames = run.map(frame);
        return Ok(respond::events(respond::with_heartbeat(frames)));
    }
    let events = run.try_filter_map(|event| {
        ready(Ok(if let RunEvent::Event(event) = event { Some(json!(event)) } else { None }))
    });
    Ok(respond::json(&Value::Array(events.try_collect().await?)))
}
