//! What a hook is shown.

use std::{
    any::Any,
    fmt,
    sync::{Arc, Mutex},
};

use adk_internal::{Dependency, find_dependency, lock};
use serde_json::Value;

use super::{Plugin, Verdict};
use crate::{
    Message, Model, ModelRequest, SessionKey, State, ToolCall, ToolSpec,
    event::Receipt,
    model::{Delta, Settings, ToolChoice},
};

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
    /// The name of the agent at work.
    pub agent: String,
    dependencies: Arc<[Dependency]>,
    changes: Arc<Mutex<State>>,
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
            agent: String::new(),
            dependencies: Arc::default(),
            changes: Arc::default(),
        }
    }

    /// Connects the context to a run.
    #[doc(hidden)]
    pub fn within(self, dependencies: Arc<[Dependency]>, changes: Arc<Mutex<State>>) -> Self {
        Self { dependencies, changes, ..self }
    }

    /// Returns the value of the type `T` that the program gave to the session's handle, or else to
    /// the agent.
    pub fn dependency<T: Any>(&self) -> Option<&T> {
        find_dependency(&self.dependencies)
    }

    /// Writes a key of the session's state. The change is stored together with the run's next
    /// event. Tools and later snapshots see it at once, but this one's `state` stays as it is.
    pub fn set_state(&self, key: impl Into<String>, value: impl Into<Value>) {
        lock(&self.changes).insert(key.into(), value.into());
    }
}

/// Something that a person has sent, and that nothing has seen or stored yet.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Incoming<'a> {
    /// The session that it is for.
    pub session: &'a SessionKey,
    /// What was sent.
    pub message: &'a Message,
    /// Whether it is a clarification of a running turn, rather than the start of a new one.
    pub is_clarification: bool,
}

impl<'a> Incoming<'a> {
    /// Describes the start of a new turn.
    pub fn new(session: &'a SessionKey, message: &'a Message) -> Self {
        Self { session, message, is_clarification: false }
    }
}

/// The model step that is about to be taken.
pub struct Step {
    request: ModelRequest,
    model: Arc<dyn Model>,
    /// The tools that may be called although the request does not list them.
    #[doc(hidden)]
    pub deferred: Arc<Vec<Arc<ToolSpec>>>,
}

impl Step {
    /// Makes a step.
    pub fn new(request: ModelRequest, model: Arc<dyn Model>) -> Self {
        Self { request, model, deferred: Arc::default() }
    }

    /// Returns the request as it stands.
    pub fn request(&self) -> &ModelRequest {
        &self.request
    }

    /// Gives up the request.
    #[doc(hidden)]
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

    /// Offers only the tools that `keep` accepts. The gate refuses this step's calls to the rest,
    /// those from code included. It is asked about deferred tools too.
    pub fn retain_tools(&mut self, mut keep: impl FnMut(&ToolSpec) -> bool) {
        Arc::make_mut(&mut self.request.tools).retain(|spec| keep(spec));
        Arc::make_mut(&mut self.deferred).retain(|spec| keep(spec));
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
    #[doc(hidden)]
    pub fn new(delta: &'a Delta, text: &'a str, plugins: &'a [Arc<dyn Plugin>]) -> Self {
        Self { delta, text, plugins }
    }

    /// Puts the beginning of a reply to the run's completion checks.
    pub async fn check(&self, run: &RunContext, text: &str) -> Verdict {
        Completion { partial: true, ..Completion::new(text, None) }.check(run, self.plugins).await
    }
}

impl fmt::Debug for Draft<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("text", &self.text).finish_non_exhaustive()
    }
}

/// A proposed ending of a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Completion<'a> {
    /// The reply, or a Task's summary.
    pub text: &'a str,
    /// The typed result, if there is one.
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
    #[doc(hidden)]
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
