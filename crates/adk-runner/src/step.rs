//! One model step: project the window, ask the plugins, admit the tokens, read the stream.

use std::sync::Arc;

use adk_core::{
    EventKind, Message, Model, ModelError, ModelRequest, ModelResponse, Outcome, Part, Plugin,
    Reason, Role,
    event::Reply,
    model::{Counting, Delta, Finish, ModelEvent, ModelStream, Priority, TokenCount},
    plugin::{Draft, ErrorDecision, RunContext, Step, StepDecision},
};
use futures_util::StreamExt;
use tokio::time::Instant;
use tracing::Instrument;

use crate::{
    RunEvent,
    agent::Definition,
    catalog::Catalog,
    spans,
    turn::{Halt, Turn},
    view::Transcript,
    window,
};

/// The most calls in one response.
const MAX_CALLS: u64 = 1_024;

impl Turn<'_> {
    pub(crate) async fn step(&self) -> Result<Reply, Halt> {
        let began = Instant::now();
        let run = (!self.plugins.is_empty()).then(|| self.context());
        let moved = self.transcript(|transcript| self.agent.window?.advance(transcript));
        if let Some(window) = moved {
            self.move_window(window);
        }
        loop {
            self.log().commit().await?;
            let attempt = tokio::select! {
                biased;
                ending = self.interrupted() => return Err(ending.into()),
                attempt = self.attempt(run.as_ref()) => attempt?,
            };
            if let Some(mut reply) = attempt {
                reply.duration_ms = began.elapsed().as_millis() as u64;
                return Ok(reply);
            }
        }
    }

    /// Returns nothing if the step must be taken again. This may be dropped at any await, so it
    /// commits nothing.
    async fn attempt(&self, run: Option<&RunContext>) -> Result<Option<Reply>, Halt> {
        let priority = self.scope.session.priority;
        let mut request = self.transcript(|t| project(self.agent, &self.catalog, t, priority));
        let mut decision = StepDecision::Continue;
        if let Some(run) = run {
            (request, decision) = consult(&self.plugins, run, request, &self.agent.model).await;
        }
        let offered = (request.tools.len() < self.catalog.specs.len())
            .then(|| request.tools.iter().map(|spec| spec.name.clone()).collect());

        let answer = match decision {
            StepDecision::Stop(why) => return Err(Outcome::failed(Reason::Plugin, why).into()),
            StepDecision::Respond(response) => Ok((response, None)),
            StepDecision::Adopt(stream) => self.infer(request.clone(), Some(stream), run).await,
            _ => self.infer(request.clone(), None, run).await,
        };
        let (mut response, admitted) = match answer {
            Ok(answer) => answer,
            Err(error) => {
                self.log().emit(RunEvent::Retracted { branch: self.branch.map(Into::into) });
                if error == ModelError::Preempted || self.shrink(&request, &error) {
                    return Ok(None);
                }
                (self.rescue(run, error).await?, None)
            }
        };
        if let Some(run) = run {
            for plugin in &self.plugins {
                plugin.after_model(run, &mut response).await;
            }
        }
        let mut reply = Reply::new(sound(response.message, response.finish)?, response.finish);
        reply.model = admitted.map(|_| self.agent.model.name().into());
        (reply.usage, reply.admitted, reply.offered) = (response.usage, admitted, offered);
        Ok(Some(reply))
    }

    async fn infer(
        &self,
        mut request: ModelRequest,
        begun: Option<ModelStream>,
        run: Option<&RunContext>,
    ) -> Result<(ModelResponse, Option<TokenCount>), ModelError> {
        let model = &*self.agent.model;
        let counted = admit(model, &mut request).await?;
        let limit = request.input_token_limit;
        let span = spans::chat(model.name(), self.log().key(), &request);
        let stream = begun.unwrap_or_else(|| span.in_scope(|| model.stream(request)));
        let response = self.read(stream, run).instrument(span.clone()).await;
        spans::chat_ended(&span, response.as_ref());
        let response = response?;
        let acknowledged = || {
            let tokens = response.acknowledged_tokens.filter(|tokens| Some(*tokens) <= limit)?;
            Some(TokenCount::new(tokens, Counting::Acknowledged))
        };
        let admitted = counted.or_else(acknowledged).ok_or_else(|| {
            ModelError::Admission("the server did not acknowledge the input token limit".into())
        })?;
        Ok((response, Some(admitted)))
    }

    async fn read(
        &self,
        mut stream: ModelStream,
        run: Option<&RunContext>,
    ) -> Result<ModelResponse, ModelError> {
        let mut text = String::new();
        while let Some(event) = stream.next().await {
            let delta = match event? {
                ModelEvent::Delta(delta) => delta,
                ModelEvent::Done(response) => return Ok(response),
                _ => continue,
            };
            if let Some(run) = run {
                if let Delta::Text(more) = &delta {
                    text.push_str(more);
                }
                let draft = Draft::new(&delta, &text, &self.plugins);
                for plugin in &self.plugins {
                    plugin.on_delta(run, &draft).await;
                }
            }
            self.log().emit(RunEvent::Delta { branch: self.branch.map(Into::into), delta });
        }
        Err(ModelError::Unfinished)
    }

    /// Narrows the window after an overflow, and tells whether that was possible.
    fn shrink(&self, request: &ModelRequest, error: &ModelError) -> bool {
        let ModelError::ContextOverflow { tokens, limit } = error else { return false };
        let share = tokens.zip(*limit).map_or(0.5, |(tokens, limit)| limit as f64 / tokens as f64);
        let estimate = request.estimated_tokens();
        let excess = estimate - (estimate as f64 * share.min(0.95)) as u64;
        let smaller = self.transcript(|transcript| {
            let room = transcript.tokens().saturating_sub(excess);
            window::shrink(self.agent.window.as_ref(), transcript, room)
        });
        smaller.map(|window| self.move_window(window)).is_some()
    }

    async fn rescue(
        &self,
        run: Option<&RunContext>,
        error: ModelError,
    ) -> Result<ModelResponse, Halt> {
        if let Some(run) = run {
            for plugin in &self.plugins {
                if let ErrorDecision::Respond(response) = plugin.on_model_error(run, &error).await {
                    return Ok(response);
                }
            }
        }
        Err(Halt::Model(error))
    }

    /// Logs a response that has calls, under our own ids and the tools' own names.
    pub(crate) fn propose(&self, mut reply: Reply) {
        let log = self.log();
        let mut numbers = (log.view(|view| view.seq) + 1) * MAX_CALLS..;
        let parts = reply.message.parts().iter().cloned().map(|mut part| {
            if let Part::Call(call) = &mut part {
                call.id = call_id(&log.writer.info().uid, numbers.next().unwrap_or_default());
                if let Some(entry) = self.catalog.get(&call.name) {
                    call.name.clone_from(&entry.spec.name);
                }
            }
            part
        });
        reply.message = Message::new(Role::Assistant, parts);
        log.push(self.branch, EventKind::Reply(reply));
    }

    fn transcript<T>(&self, read: impl FnOnce(&Transcript) -> T) -> T {
        self.log().view(|view| read(&view.thread(self.branch).transcript))
    }
}

pub(crate) fn project(
    agent: &Definition,
    catalog: &Catalog,
    transcript: &Transcript,
    priority: Priority,
) -> ModelRequest {
    let mut request = agent.request.clone();
    request.messages = transcript.messages();
    request.tools = catalog.specs.clone();
    request.priority = priority;
    request
}

/// Lets each plugin shape the step, until one decides it.
pub(crate) async fn consult(
    plugins: &[Arc<dyn Plugin>],
    run: &RunContext,
    request: ModelRequest,
    model: &Arc<dyn Model>,
) -> (ModelRequest, StepDecision) {
    let mut step = Step::new(request, model.clone());
    for plugin in plugins {
        match plugin.before_model(run, &mut step).await {
            StepDecision::Continue => {}
            decision => return (step.into_request(), decision),
        }
    }
    (step.into_request(), StepDecision::Continue)
}

/// Refuses a request that is over the model's limit. Returns its size, or nothing if the request
/// now carries the limit for the server to enforce.
pub(crate) async fn admit(
    model: &dyn Model,
    request: &mut ModelRequest,
) -> Result<Option<TokenCount>, ModelError> {
    let admission = model.admission().await?;
    let tokens = match admission.counting {
        Counting::Acknowledged => {
            let missing = || ModelError::Admission("acknowledged admission needs a limit".into());
            request.input_token_limit = Some(admission.limit.ok_or_else(missing)?);
            return Ok(None);
        }
        Counting::Counted => model.count_tokens(request).await?,
        _ => request.estimated_tokens(),
    };
    match admission.limit {
        Some(limit) if tokens > limit => {
            Err(ModelError::ContextOverflow { tokens: Some(tokens), limit: Some(limit) })
        }
        _ => Ok(Some(TokenCount::new(tokens, admission.counting))),
    }
}

/// Removes what a response must not have, whichever model or plugin made it: results, and the
/// calls of a response that did not finish.
fn sound(message: Message, finish: Finish) -> Result<Message, Halt> {
    if message.calls().count() as u64 > MAX_CALLS {
        let why = format!("the model made more than {MAX_CALLS} calls in one response");
        return Err(Halt::Model(ModelError::Protocol(why)));
    }
    let allowed = |part: &&Part| match part {
        Part::Result(_) => false,
        Part::Call(_) => finish == Finish::Stop,
        _ => true,
    };
    if message.role() == Role::Assistant && message.parts().iter().all(|part| allowed(&part)) {
        return Ok(message);
    }
    Ok(Message::new(Role::Assistant, message.parts().iter().filter(allowed).cloned()))
}

/// Returns nine letters and digits, the one form of id that every provider accepts.
///
/// The multiplier shares no factor with the modulus, so no two numbers get the same id. The
/// session's uid shifts them all, so that an id pasted into the wrong session matches nothing.
fn call_id(uid: &str, number: u64) -> String {
    let shift = uid.bytes().fold(0u64, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    let mixed = (u128::from(number) * 1_743_541_808_671 + u128::from(shift)) % 36u128.pow(8);
    let digit = |place| char::from_digit((mixed / 36u128.pow(place) % 36) as u32, 36);
    ['c'].into_iter().chain((0..8).rev().filter_map(digit)).collect()
}
