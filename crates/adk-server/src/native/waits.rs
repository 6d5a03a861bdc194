//! Resumes a turn, and ends its waits: approvals, denials and answers.

use std::collections::BTreeMap;

use adk_core::event::{Coverage, Decision};
use adk_runner::Resume;
use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use serde_json::{Map, Value, json};

use super::turns::{accepted, accepted_after, detach, flag, report};
use crate::{
    answers,
    fields::Fields,
    places::Place,
    refusal::Refusal,
    respond,
    routes::{Service, Shared},
    target::Target,
};

pub(crate) async fn resume(
    State(service): Shared,
    target: Target,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let has_answers = ["approve", "deny", "answer", "allow"].iter().any(|name| body.has(name));
    let needs_a_run = body.has("settle") || body.has("rehearse");
    let mut resume = answers::signed(target.caller(), &mut body)?;
    for (name, approved) in [("approve", true), ("deny", false)] {
        for mut item in body.objects_or_strings(name, "call")? {
            resume = answers::add(
                resume,
                answers::decision(item.required("call")?, approved, &mut item)?,
            );
            item.finish()?;
        }
    }
    for (call, answer) in body.optional::<Map<String, Value>>("answer")?.unwrap_or_default() {
        resume = resume.answer(call, answer);
    }
    for (tool, word) in body.optional::<BTreeMap<String, String>>("allow")?.unwrap_or_default() {
        resume = resume.allow(tool, answers::coverage(&body, "allow", &word)?);
    }
    for (call, happened) in body.optional::<BTreeMap<String, bool>>("settle")?.unwrap_or_default() {
        resume = resume.settle(call, happened);
    }
    if flag(&mut body, "rehearse")? {
        resume = resume.rehearse();
    }
    let is_detached = flag(&mut body, "detach")?;
    body.finish()?;
    if is_detached && has_answers && !needs_a_run {
        return run_or_record(&service, &target, place, &headers, resume, is_detached).await;
    }
    run(&service, &target, place, &headers, resume, is_detached).await
}

pub(crate) async fn decide<const APPROVED: bool>(
    State(service): Shared,
    target: Target,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let decision = answers::decision(body.required("call")?, APPROVED, &mut body)?;
    end_wait(&service, &target, place, &headers, body, decision).await
}

pub(crate) async fn answer(
    State(service): Shared,
    target: Target,
    place: Place,
    headers: HeaderMap,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let mut decision = Decision::new(body.required::<String>("call")?, true);
    decision.answer = Some(body.required("answer")?);
    end_wait(&service, &target, place, &headers, body, decision).await
}

/// Takes back a standing approval, even while its turn runs.
pub(crate) async fn withdraw(target: Target, mut body: Fields) -> Result<Response, Refusal> {
    let resume = answers::signed(target.caller(), &mut body)?;
    let resume = resume.allow(body.required::<String>("tool")?, Coverage::Nothing);
    body.finish()?;
    target.session().record(resume).await?;
    Ok(respond::json(&json!({"status": "withdrawn"})))
}

async fn end_wait(
    service: &Service,
    target: &Target,
    place: Place,
    headers: &HeaderMap,
    mut body: Fields,
    decision: Decision,
) -> Result<Response, Refusal> {
    let resume = answers::add(answers::signed(target.caller(), &mut body)?, decision);
    let is_detached = flag(&mut body, "detach")?;
    body.finish()?;
    run_or_record(service, target, place, headers, resume, is_detached).await
}

/// Resumes the turn or, if the session is busy, stores the answers for its run or for a worker. It
/// is also busy for a moment after an ending, and for a lease after its server has died.
async fn run_or_record(
    service: &Service,
    target: &Target,
    place: Place,
    headers: &HeaderMap,
    resume: Resume,
    is_detached: bool,
) -> Result<Response, Refusal> {
    match run(service, target, place, headers, resume.clone(), is_detached).await {
        Err(busy) if busy.status == StatusCode::CONFLICT => {
            let after = target.find().await?.map_or(0, |info| info.events);
            target.session().record(resume).await?;
            Ok(if is_detached { accepted_after(after) } else { accepted() })
        }
        answered => answered,
    }
}

async fn run(
    service: &Service,
    target: &Target,
    place: Place,
    headers: &HeaderMap,
    resume: Resume,
    is_detached: bool,
) -> Result<Response, Refusal> {
    let run = target.session().resume(resume);
    if is_detached {
        return detach(service, target, place, run).await;
    }
    let run = service.runs.begin(place, target.key(), run).await?;
    report(run.after(Vec::new()), headers).await
}
