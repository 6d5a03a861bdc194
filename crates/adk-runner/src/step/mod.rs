//! One model step: project the window, ask the plugins, admit the tokens, read the stream.

mod files;
pub(crate) mod fit;
pub(crate) mod history;
mod moving;
pub(crate) mod recap;
mod refusal;
mod request;
mod slip;
mod summary;
mod window;

use std::sync::Arc;

use adk_core::{
    EventKind, Message, Model, ModelError, ModelRequest, ModelResponse, Outcome, Part, Reason,
    Role, StoreError,
    event::{Repair, Reply},
    model::{Delta, Finish, ModelEvent, ModelStream, Priority, Refused, admit},
    plugin::{Draft, ErrorDecision, RunContext, StepDecision},
};
use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;

pub use self::window::Window;
pub(crate) use self::{
    request::{Prompt, consult, project},
    summary::Summariser,
    window::WindowRule,
};
use crate::{
    catalog::Current,
    control::{Interrupts, when_woken},
    hooks::Hooks,
    log::{Branch, CallId, MAX_CALLS, RunEvent},
    spans,
};

/// Takes the model steps of one agent.
#[derive(Clone, Copy)]
pub(crate) struct Stepper<'a> {
    pub(crate) branch: Branch<'a>,
    pub(crate) prompt: &'a Prompt,
    pub(crate) catalog: &'a Current,
    pub(crate) hooks: Hooks<'a>,
    pub(crate) interrupts: Interrupts<'a>,
    pub(crate) priority: Priority,
    /// Whether deltas are passed on as they come.
    pub(crate) streams: bool,
    /// The schema that an answer will be checked against.
    pub(crate) answer_schema: Option<&'a Arc<Value>>,
}

/// Why the loop cannot go on.
pub(crate) enum Halt {
    Ended(Box<Outcome>),
    Model(ModelError),
    Store(StoreError),
}

impl From<Outcome> for Halt {
    fn from(outcome: Outcome) -> Self {
        Self::Ended(Box::new(outcome))
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl Stepper<'_> {
    /// Takes one step, and returns the reply, which is not logged yet.
    pub(crate) async fn take(&self) -> Result<Reply, Halt> {
        let began = Instant::now();
        let run = (!self.hooks.is_empty()).then(|| self.hooks.context());
        loop {
            self.branch.log.commit().await?;
            let attempt = tokio::select! {
                biased;
                ending = when_woken(self.interrupts.interrupted()) => return Err(ending.into()),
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
        if self.move_past_marks().await {
            return Ok(None);
        }
        let mut request =
            self.branch.transcript(|t| project(self.prompt, self.catalog, t, self.priority));
        let mut deferred = self.catalog.deferred.clone();
        let all_tools = request.tools.len() + deferred.len();
        let mut decision = StepDecision::Continue;
        if let Some(run) = run {
            (request, decision) =
                consult(self.hooks.plugins, run, request, &mut deferred, &self.prompt.model).await;
        }
        let callable = request.tools.iter().chain(&*deferred);
        let offered = (request.tools.len() + deferred.len() < all_tools
            || self.catalog.has_changed())
        .then(|| callable.map(|spec| spec.name.clone()).collect());
        if self.branch.progress(|turn| turn.steps > 0 && turn.offered != offered) {
            request.stale_messages = request.messages.len();
        }

        let mut answer = match decision {
            StepDecision::Stop(why) => return Err(Outcome::failed(Reason::Plugin, why).into()),
            StepDecision::Respond(response) => Ok(response),
            StepDecision::Adopt(stream) => self.infer(request.clone(), Some(stream), run).await,
            _ => match self.move_ahead_of_need(&request).await {
                Ok(true) => return Ok(None),
                Ok(false) => self.infer_answer(&request, run).await,
                Err(error) => Err(error),
            },
        };
        let left_out = refusal::get_past(self, &request, run, &mut answer).await;
        let mut reply = match answer {
            Ok(response) => self.reply(response, run).await?,
            Err(ModelError::MalformedCall(why)) => slip::unreadable_call(&request, &why),
            Err(error)
                if error == ModelError::Preempted || self.move_after(&error, &request).await =>
            {
                return Ok(None);
            }
            Err(error) => self.reply(self.answer_from_plugins(run, error).await?, run).await?,
        };
        slip::reject_call_in_text(&request, &mut reply);
        (reply.offered, reply.left_out) = (offered, left_out);
        Ok(Some(reply))
    }

    /// Lets the plugins change a response, and makes it a reply.
    async fn reply(
        &self,
        mut response: ModelResponse,
        run: Option<&RunContext>,
    ) -> Result<Reply, Halt> {
        let (model, admitted) = (response.model.clone(), response.admitted);
        if let Some(run) = run {
            for plugin in self.hooks.plugins {
                plugin.after_model(run, &mut response).await;
            }
        }
        let mut reply =
            Reply::new(well_formed(response.message, response.finish)?, response.finish);
        (reply.model, reply.usage, reply.admitted) = (model, response.usage, admitted);
        Ok(reply)
    }

    /// Has the server hold the model to the answer's schema, if it can. Many take a schema only for
    /// an object, and only in a request without tools. The answer is checked in any case.
    async fn infer_answer(
        &self,
        request: &ModelRequest,
        run: Option<&RunContext>,
    ) -> Result<ModelResponse, ModelError> {
        if let Some(schema) = self.answer_schema.filter(|schema| schema["type"] == "object")
            && request.tools.is_empty()
            && request.settings.response_schema.is_none()
        {
            let mut held = request.clone();
            held.settings.response_schema = Some(schema.clone());
            match self.infer(held, None, run).await {
                Err(
                    ModelError::Unsupported(_)
                    | ModelError::Status { refused: Some(Refused::Unknown), .. },
                ) => {}
                answer => return answer,
            }
        }
        self.infer(request.clone(), None, run).await
    }

    async fn infer(
        &self,
        request: ModelRequest,
        begun: Option<ModelStream>,
        run: Option<&RunContext>,
    ) -> Result<ModelResponse, ModelError> {
        self.infer_with(&*self.prompt.model, request, begun, run)
            .await
            .inspect_err(|_| self.retract())
    }

    /// Asks a model. Every request of a step takes this path.
    async fn infer_with(
        &self,
        model: &dyn Model,
        mut request: ModelRequest,
        begun: Option<ModelStream>,
        run: Option<&RunContext>,
    ) -> Result<ModelResponse, ModelError> {
        files::show(self.branch.log, model, &mut request).await;
        let ticket = admit(model, &mut request).await?;
        let span = spans::chat(model, self.branch.log.key(), &request);
        let stream = begun.unwrap_or_else(|| span.in_scope(|| model.stream(request)));
        let response = self.read(stream, run).instrument(span.clone()).await;
        spans::chat_ended(&span, response.as_ref());
        let mut response = response?;
        response.admitted = Some(ticket.confirm(&response)?);
        response.model.get_or_insert_with(|| model.name().into());
        Ok(response)
    }

    async fn read(
        &self,
        mut stream: ModelStream,
        run: Option<&RunContext>,
    ) -> Result<ModelResponse, ModelError> {
        let mut text = String::new();
        while let Some(event) = stream.next().await {
            let delta = match event? {
                ModelEvent::Delta(delta) if self.streams => delta,
                ModelEvent::Done(response) => return Ok(response),
                ModelEvent::Retracted => {
                    text.clear();
                    self.retract();
                    continue;
                }
                _ => continue,
            };
            if let Some(run) = run {
                if let Delta::Text(more) = &delta {
                    text.push_str(more);
                }
                let draft = Draft::new(&delta, &text, self.hooks.plugins);
                for plugin in self.hooks.plugins {
                    plugin.on_delta(run, &draft).await;
                }
            }
            self.branch.log.emit(RunEvent::Delta { branch: self.branch.id.map(Into::into), delta });
        }
        Err(ModelError::Unfinished)
    }

    fn retract(&self) {
        self.branch.log.emit(RunEvent::Retracted { branch: self.branch.id.map(Into::into) });
    }

    async fn answer_from_plugins(
        &self,
        run: Option<&RunContext>,
        error: ModelError,
    ) -> Result<ModelResponse, Halt> {
        if let Some(run) = run {
            for plugin in self.hooks.plugins {
                if let ErrorDecision::Respond(response) = plugin.on_model_error(run, &error).await {
                    return Ok(response);
                }
            }
        }
        Err(Halt::Model(error))
    }

    /// Logs a response that has calls, under our own ids and the tools' own names, and with
    /// its arguments repaired.
    pub(crate) fn propose(&self, mut reply: Reply) {
        let log = self.branch.log;
        let (uid, seq) = (&log.writer.info().uid, log.view(|view| view.seq) + 1);
        let mut index = 0;
        let parts = reply.message.parts().iter().cloned().map(|mut part| {
            if let Part::Call(call) = &mut part {
                call.id = CallId::proposed(uid, seq, index).as_str().into();
                index += 1;
                if let Some(entry) = self.catalog.get(&call.name) {
                    call.name.clone_from(&entry.spec.name);
                    if self.prompt.repairs_arguments
                        && let Some(repaired) = self.catalog.repair(entry, &call.arguments)
                    {
                        let written = std::mem::replace(&mut call.arguments, repaired);
                        reply.repairs.push(Repair::new(&call.id, written));
                    }
                }
            }
            part
        });
        reply.message = Message::new(Role::Assistant, parts);
        self.branch.push(EventKind::Reply(reply));
    }
}

/// Removes what a response must not have, whichever model or plugin made it: results, and the
/// calls of a response that did not finish.
fn well_formed(message: Message, finish: Finish) -> Result<Message, Halt> {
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
