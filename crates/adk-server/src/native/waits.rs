//! Resumes a turn, and ends its waits: approvals, denials and answers.

use std::{collections::BTreeMap, sync::Arc};

use adk_core::event::{Coverage, Decision};
use adk_runner::Resume;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, request::Parts},
    response::Response,
};
use serde_json::{Map, Value, json};

use super::turns::{accepted, accepted_after, detach, report};
use crate::{
    answers, fields::Fields, places::Place, refusal::Refusal, respond, service::Service,
    target::Target,
};

/// A request that may resume a turn, apart from its body.
pub(crate) struct Resumption {
    service: Arc<Service>,
    target: Target,
    place: Place,
    headers: HeaderMap,
}

pub(crate) async fn resume(request: Resumption, mut body: Fields) -> Result<Response, Refusal> {
    let has_answers = ["approve", "deny", "answer", "allow"].iter().any(|name| body.has(name));
    let needs_a_run = body.has("settle") || body.has("rehearse");
    let mut resume = answers::signed(request.target.caller(), &mut body)?;
    for (name, approved) in [("approve", true), ("deny", false)] {
        for mut item in body.objects_or_strings(name, "call")? {
            let decision = answers::decision(item.required("call")?, approved, &mut item)?;
            resume = answers::add(resume, decision);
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
    if body.flag("rehearse")? {
        resume = resume.rehearse();
    }
    let is_detached = body.flag("detach")?;
    body.finish()?;
    if is_detached && has_answers && !needs_a_run {
        return request.run_or_record(resume, is_detached).await;
    }
    request.run(resume, is_detached).await
}

pub(crate) async fn decide<const APPROVED: bool>(
    request: Resumption,
    mut body: Fields,
) -> Result<Response, Refusal> {
    let decision = answers::decision(body.required("call")?, APPROVED, &mut body)?;
    request.end_wait(body, decision).await
}

pub(crate) async fn answer(request: Resumption, mut body: Fields) -> Result<Response, Refusal> {
    let mut decision = Decision::new(body.required::<String>("call")?, true);
    decision.answer = Some(body.required("answer")?);
    request.end_wait(body, decision).await
}

/// Takes back a standing approval, even while its turn runs.
pub(crate) async fn withdraw(target: Target, mut body: Fields) -> Result<Response, Refusal> {
    let resume = answers::signed(target.caller(), &mut body)?;
    let resume = resume.allow(body.required::<String>("tool")?, Coverage::Nothing);
    body.finish()?;
    target.session().record(resume).await?;
    Ok(respond::json(&json!({"status": "withdrawn"})))
}

impl Resumption {
    async fn end_wait(self, mut body: Fields, decision: Decision) -> Result<Response, Refusal> {
        let resume = answers::add(answers::signed(self.target.caller(), &mut body)?, decision);
        let is_detached = body.flag("detach")?;
        body.finish()?;
        self.run_or_record(resume, is_detached).await
    }

    /// Resumes the turn or, if the session is busy, stores the answers for its run or for a worker.
    /// It is also busy for a moment after an ending, and for a lease after its server has died.
    async fn run_or_record(self, resume: Resume, is_detached: bool) -> Result<Response, Refusal> {
        let target = self.target.clone();
        match self.run(resume.clone(), is_detached).await {
            Err(busy) if busy.status == StatusCode::CONFLICT => {
                let after = target.find().await?.map_or(0, |info| info.events);
                target.session().record(resume).await?;
                Ok(if is_detached { accepted_after(after) } else { accepted() })
            }
            answered => answered,
        }
    }

    async fn run(self, resume: Resume, is_detached: bool) -> Result<Response, Refusal> {
        let Self { service, target, place, headers } = self;
        let run = target.session().resume(resume);
        if is_detached {
            return detach(&service, &target, place, run).await;
        }
        let run = service.runs.begin(place, target.key(), run).await?;
        report(run.after(Vec::new()), &headers).await
    }
}

impl FromRequestParts<Arc<Service>> for Resumption {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        let target = Target::from_request_parts(parts, service).await?;
        let place = Place::from_request_parts(parts, service).await?;
        Ok(Self { service: service.clone(), target, place, headers: parts.headers.clone() })
    }
}
