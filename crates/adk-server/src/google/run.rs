//! `/run` and `/run_sse`.

use std::{future::ready, pin::pin, sync::Arc};

use adk_core::{Event, EventKind, SessionKey, State, event::Decision};
use adk_internal::now_ms;
use adk_runner::{Input, RunError};
use axum::{
    Extension, extract,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::{
    content::{self, Request},
    events::Translator,
    seconds,
    waits::Responses,
};
use crate::{
    answers,
    caller::Caller,
    fields::Fields,
    places::Place,
    refusal::Refusal,
    respond,
    service::{Service, Shared},
    target::Target,
};

pub(crate) async fn collect(
    extract::State(service): Shared,
    Extension(caller): Extension<Caller>,
    place: Place,
    headers: HeaderMap,
    body: Fields,
) -> Result<Response, Refusal> {
    let events = pin!(start(&service, &caller, place, &headers, body, false).await?);
    match events.try_collect().await.map_err(Refusal::from) {
        Ok(events) => Ok(respond::json(&Value::Array(events))),
        // ADK answers a failed run in plain text.
        Err(Refusal { status: status @ StatusCode::INTERNAL_SERVER_ERROR, detail }) => {
            let cause = detail.as_str().unwrap_or_default();
            Ok((status, format!("Internal Server Error: {cause}")).into_response())
        }
        Err(refusal) => Err(refusal),
    }
}

pub(crate) async fn stream(
    extract::State(service): Shared,
    Extension(caller): Extension<Caller>,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let partial = body.flag("streaming")?;
    let events = start(&service, &caller, place, &headers, body, partial).await?;
    let frames = events.map(|event| respond::frame(&event.unwrap_or_else(failure)));
    Ok(respond::events(frames))
}

async fn start(
    service: &Service,
    caller: &Caller,
    place: Place,
    headers: &HeaderMap,
    mut body: Fields,
    partial: bool,
) -> Result<impl Stream<Item = Result<Value, RunError>> + Send + use<>, Refusal> {
    let target = target(service, caller, &mut body)?;
    let state: State = body.optional("stateDelta")?.unwrap_or_default();
    let request = match body.object("newMessage")? {
        Some(message) => content::request(message)?,
        None if body.has("invocationId") => Request::Decide(Vec::new()),
        None => {
            return Err(
                body.refuse_field("newMessage", "Send a message, or an invocationId to resume")
            );
        }
    };
    let missing = || Refusal::not_found(format!("Session not found: {}", target.key().id));
    let info = target.find().await?.ok_or_else(missing)?;

    let mut translator = Translator::new(target.agent(), &info.uid);
    let events = match request {
        Request::Say(parts) => {
            let (input, key) = target.complete(Input::from_parts(parts), state, headers)?;
            let run = service.runs.begin(place, target.key(), target.session().run(input)).await?;
            let missed = target.missed(&run, key).await?;
            run.after(missed)
        }
        Request::Decide(_) if !state.is_empty() => {
            return Err(
                body.refuse_field("stateDelta", "A resumed turn takes no state; PATCH the session")
            );
        }
        Request::Decide(parts) => {
            let turn = target.since_latest_message().await?;
            let mut responses = Responses::read(parts, &turn)?;
            check_invocation(&turn, &responses, &mut body)?;
            // A repeated request decides nothing, and is sent all that followed its decisions.
            let mut repeated = None;
            if headers.contains_key("idempotency-key") {
                repeated = first_logged(&turn, &responses.decisions);
            }
            if repeated.is_some() {
                responses = Responses::default();
            }
            let mut resume = answers::signed(caller, &mut body)?;
            resume = responses.decisions.into_iter().fold(resume, answers::add);
            for (tool, covers) in responses.allowances {
                resume = resume.allow(tool, covers);
            }
            if responses.rehearses {
                resume = resume.rehearse();
            }
            let run = target.session().resume(resume);
            let run = service.runs.begin(place, target.key(), run).await?;
            let mut turn = target.since_latest_message().await?;
            turn.retain(|event| event.seq < run.position());
            let seen = turn.partition_point(|event| repeated.is_none_or(|from| event.seq < from));
            let missed = turn.split_off(seen);
            for event in &turn {
                translator.stored(event);
            }
            run.after(missed)
        }
    };
    Ok(events.try_filter_map(move |event| ready(Ok(translator.live(&event, partial)))))
}

fn target(service: &Service, caller: &Caller, body: &mut Fields) -> Result<Target, Refusal> {
    body.require(&["userId", "sessionId"])?;
    let app: String = match service.apps.keys().next() {
        Some(only) if service.apps.len() == 1 && !body.has("appName") => only.clone(),
        _ => body.required("appName")?,
    };
    let (user, id): (String, String) = (body.required("userId")?, body.required("sessionId")?);
    Target::new(service, caller, SessionKey::new(app, user, id))
}

/// Only the latest turn can be resumed, so a request that names another is refused. A turn that was
/// kept goes on through a response, which names its call.
fn check_invocation(
    events: &[Arc<Event>],
    responses: &Responses,
    body: &mut Fields,
) -> Result<(), Refusal> {
    let Some(named) = body.optional::<String>("invocationId")? else { return Ok(()) };
    let has_responses = !responses.decisions.is_empty() || responses.rehearses;
    match events.iter().rfind(|event| event.begins_turn()).map(|event| &event.kind) {
        Some(EventKind::Input(input)) if input.invocation == named => Ok(()),
        Some(EventKind::Input(input)) if has_responses && !input.kept.is_empty() => Ok(()),
        _ => Err(body
            .refuse_field("invocationId", "Only the session's latest invocation can be resumed")),
    }
}

/// Returns the position of the earliest of `decisions`, if the turn has every one of them.
fn first_logged(turn: &[Arc<Event>], decisions: &[Decision]) -> Option<u64> {
    let position = |decision: &Decision| {
        let last_word = turn.iter().rev().find_map(|event| match &event.kind {
            EventKind::ApprovalRequested(request) if request.call.id == decision.call => Some(None),
            EventKind::Decided(logged) if logged.says_the_same_as(decision) => {
                Some(Some(event.seq))
            }
            _ => None,
        });
        last_word.flatten()
    };
    decisions.iter().map(position).collect::<Option<Vec<_>>>()?.into_iter().min()
}

fn failure(error: RunError) -> Value {
    let kind = match error {
        RunError::Model(_) => "ModelError",
        RunError::Store(_) => "StoreError",
        _ => "RunError",
    };
    let detail = Refusal::from(error).detail;
    json!({
        "error": format!("{kind}: {}", detail.as_str().unwrap_or_default()),
        "error_details": {"error_type": kind, "error_message": detail, "timestamp": seconds(now_ms())},
    })
}
