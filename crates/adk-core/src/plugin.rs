//! The seam through which a program observes a run and tightens its rules.
//!
//! Plugins are asked in the order in which they were added. No decision here dispatches a call or
//! rewrites history, so a plugin cannot go around the gate or make a request invalid.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    Event, Message, Model, ModelError, ModelRequest, ModelResponse, Outcome, SessionKey, State,
    ToolCall, ToolError, ToolResult, ToolSpec,
    event::Receipt,
    model::{Delta, ModelStream, Settings, ToolChoice},
};

/// Observes or changes a run. Every hook does nothing by default.
///
/// A hook's future is dropped when the run is cancelled or out of time. The hooks that follow an
/// effect or an ending are dropped only on a hard stop, or after the agent's tool timeout.
#[async_trait]
#[allow(unused_variables)]
pub trait Plugin: Send + Sync {
    /// Runs once for a new turn, before it is logged. The model sees the returned text just before
    /// the user's message, during this turn only.
    async fn recall(&self, run: &RunContext) -> Option<String> {
        None
    }

    /// Runs when a turn starts or is resumed.
    async fn before_run(&self, run: &RunContext) -> RunDecision {
        RunDecision::Continue
    }

    /// Runs before each model step. The first decision other than `Continue` stands.
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        StepDecision::Continue
    }

    /// Runs for each delta of a response.
    async fn on_delta(&self, run: &RunContext, draft: &Draft<'_>) {}

    /// Runs on each response before it is logged, and may change it.
    async fn after_model(&self, run: &RunContext, response: &mut ModelResponse) {}

    /// Runs when a model step fails.
    async fn on_model_error(&self, run: &RunContext, error: &ModelError) -> ErrorDecision {
        ErrorDecision::Fail
    }

    /// Runs before each valid call is dispatched, and again if the call had to wait. The strictest
    /// decision of all plugins stands.
    async fn before_tool(&self, run: &RunContext, call: &CallContext<'_>) -> CallDecision {
        CallDecision::Allow
    }

    /// Runs when a tool fails, times out or panics, before [`after_tool`](Self::after_tool).
    async fn on_tool_error(&self, run: &RunContext, call: &CallContext<'_>, error: &ToolError) {}

    /// Runs on the result of each dispatched call before it is logged, and may change its content
    /// and its images. If this does not finish, both are withheld.
    async fn after_tool(&self, run: &RunContext, call: &CallContext<'_>, result: &mut ToolResult) {}

    /// Judges a proposed ending. A rejection goes back to the model as feedback.
    async fn check_completion(&self, run: &RunContext, completion: &Completion<'_>) -> Verdict {
        Verdict::Accept
    }

    /// Sees each event of the run once it is stored, except tools' private records.
    fn on_event(&self, session: &SessionKey, event: &Event) {}

    /// Runs when a run has ended, however it ended, if [`before_run`](Self::before_run) was due.
    async fn after_run(&self, run: &RunContext, outcome: &Outcome) {}
}

/// A snapshot of the run in which a hook is called.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunContext {
    /// The session.
    pub session: SessionKey,
    /// The turn's id. A delegated Task has its own.
    pub invocation: String,
    /// What the user said.
    pub input: Message,
    /// The model steps that the turn has taken so far.
    pub steps: u32,
    /// The model steps that it may still take.
    pub steps_left: u32,
    /// The clarifications that the owner has added.
    pub clarifications: u32,
    /// The session's state.
    pub state: Arc<State>,
    /// The turn's receipts so far, oldest first.
    pub receipts: Arc<Vec<Arc<Receipt>>>,
}

impl RunContext {
    /// Makes the context of a turn that has just begun, for testing a plugin.
    pub fn new(session: SessionKey, input: Message) -> Self {
        Self {
            session,
            invocation: String::new(),
            input,
            steps: 0,
            steps_left: 0,
            clarifications: 0,
            state: Arc::default(),
            receipts: Arc::default(),
        }
    }
}

/// The model step that is about to be taken.
pub struct Step {
    request: ModelRequest,
    model: Arc<dyn Model>,
}

impl Step {
    /// Makes a step.
    pub fn new(request: ModelRequest, model: Arc<dyn Model>) -> Self {
        Self { request, model }
    }

    /// Returns the request as it stands.
    pub fn request(&self) -> &ModelRequest {
        &self.request
    }

    /// Gives up the request.
    pub fn into_request(self) -> ModelRequest {
        self.request
    }

    /// Returns the agent's model.
    pub fn model(&self) -> &Arc<dyn Model> {
        &self.model
    }

    /// Replaces the instruction. A text that changes between steps defeats the server's cache.
    pub fn set_instruction(&mut self, instruction: impl Into<Arc<str>>) {
        self.request.instruction = instruction.into();
    }

    /// Offers only the tools that `keep` accepts. The gate refuses this step's calls to the rest.
    pub fn retain_tools(&mut self, mut keep: impl FnMut(&ToolSpec) -> bool) {
        Arc::make_mut(&mut self.request.tools).retain(|spec| keep(spec));
    }

    /// Says whether the model must call a tool.
    pub fn set_tool_choice(&mut self, choice: ToolChoice) {
        self.request.tool_choice = choice;
    }

    /// Returns the sampling settings, to change them.
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.request.settings
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("request", &self.request).finish_non_exhaustive()
    }
}

/// A response while it streams.
#[non_exhaustive]
pub struct Draft<'a> {
    /// The piece that has just arrived.
    pub delta: &'a Delta,
    /// The answer's text so far, that piece included.
    pub text: &'a str,
    plugins: &'a [Arc<dyn Plugin>],
}

impl<'a> Draft<'a> {
    /// Makes a draft that `plugins` judge.
    pub fn new(delta: &'a Delta, text: &'a str, plugins: &'a [Arc<dyn Plugin>]) -> Self {
        Self { delta, text, plugins }
    }

    /// Puts the beginning of a reply to the run's completion checks.
    pub async fn check(&self, run: &RunContext, text: &str) -> Verdict {
        Completion { partial: true, ..Completion::new(text, None) }.check(run, self.plugins).await
    }
}

/// A proposed ending of a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Completion<'a> {
    /// The reply, or a Task's summary.
    pub text: &'a str,
    /// A Task's typed result.
    pub result: Option<&'a Value>,
    /// Whether this is only the beginning of a reply that is still streaming.
    pub partial: bool,
}

impl<'a> Completion<'a> {
    /// Makes a whole completion.
    pub fn new(text: &'a str, result: Option<&'a Value>) -> Self {
        Self { text, result, partial: false }
    }

    /// Returns the first rejection by any of `plugins`, or else accepts.
    pub async fn check(&self, run: &RunContext, plugins: &[Arc<dyn Plugin>]) -> Verdict {
        for plugin in plugins {
            if let rejection @ Verdict::Reject(_) = plugin.check_completion(run, self).await {
                return rejection;
            }
        }
        Verdict::Accept
    }
}

/// A valid call at the gate.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CallContext<'a> {
    /// The call.
    pub call: &'a ToolCall,
    /// The tool's declaration.
    pub spec: &'a ToolSpec,
    /// The arguments, which match the tool's schema.
    pub arguments: &'a Value,
    /// The SHA-256 of the tool's name and its key-sorted arguments.
    pub signature: &'a str,
    /// The calls with this signature that the turn has dispatched before.
    pub repeats: usize,
    /// Whether a tool made the call, rather than the model.
    pub nested: bool,
}

impl<'a> CallContext<'a> {
    /// Describes the first such call of a turn, made by the model.
    pub fn new(
        call: &'a ToolCall,
        spec: &'a ToolSpec,
        arguments: &'a Value,
        signature: &'a str,
    ) -> Self {
        Self { call, spec, arguments, signature, repeats: 0, nested: false }
    }
}

/// The answer of [`Plugin::before_run`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunDecision {
    /// Go on.
    Continue,
    /// Fail the run with this explanation.
    Stop(String),
}

/// The answer of [`Plugin::before_model`].
#[non_exhaustive]
pub enum StepDecision {
    /// Ask the model.
    Continue,
    /// Take this in the model's place. Its calls pass the gate, and its text the completion checks.
    Respond(ModelResponse),
    /// Take this stream, which the agent's model has already begun for the very same request.
    Adopt(ModelStream),
    /// Fail the run with this explanation.
    Stop(String),
}

/// The answer of [`Plugin::on_model_error`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ErrorDecision {
    /// Let the error fail the run.
    Fail,
    /// Take this in the model's place.
    Respond(ModelResponse),
}

/// The answer of [`Plugin::before_tool`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallDecision {
    /// This plugin has no objection.
    Allow,
    /// A person must approve the call, for this reason.
    Ask(String),
    /// The call is refused, and the model is told this.
    Refuse(String),
}

/// The answer of [`Plugin::check_completion`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// This plugin has no objection.
    Accept,
    /// The run goes on, and the model is told this.
    Reject(String),
}
