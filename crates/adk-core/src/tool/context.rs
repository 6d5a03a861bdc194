//! What a tool can know and do during one call.

use std::{
    any::{Any, type_name},
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_internal::{Dependency, find_dependency, lock, random_id};
use async_trait::async_trait;
use serde_json::Value;

use super::{Journal, MemoryJournal, Pause, ToolError, ToolOutput, ToolSpec};
use crate::{SessionKey, State, file::Files};

/// What a tool can know and do during one call. Clones refer to the same call.
#[derive(Clone)]
pub struct ToolContext(Arc<ToolContextParts>, Files, Option<Duration>);

/// How the runner fills a context.
#[doc(hidden)]
pub struct ToolContextParts {
    pub session: SessionKey,
    pub conversation: String,
    pub invocation: String,
    pub call: String,
    pub idempotency_key: String,
    pub resumed: bool,
    pub state: Arc<State>,
    pub changes: Arc<Mutex<State>>,
    pub journal: Arc<dyn Journal>,
    pub gateway: Option<Arc<dyn Gateway>>,
}

/// The way from a running tool back to the gate.
#[doc(hidden)]
#[async_trait]
pub trait Gateway: Send + Sync {
    fn progress(&self, _text: &str) {}

    async fn call(&self, key: &str, tool: &str, arguments: Value) -> Result<ToolOutput, ToolError>;

    async fn pause(&self, _key: &str, _pause: Pause) -> Result<Value, ToolError> {
        Err(nobody_to_ask())
    }

    /// Logs the wait for a job, and returns its token unless the job has been started.
    async fn open_job(&self, _key: &str, _pause: Pause) -> Result<Option<String>, ToolError> {
        Err(nobody_to_ask())
    }

    /// Logs how the start of a job went. It fails if there is no result to wait for.
    async fn job_started(&self, _key: &str, start: Result<(), ToolError>) -> Result<(), ToolError> {
        start
    }

    fn is_rehearsal(&self) -> bool {
        false
    }

    fn dependencies(&self) -> &[Dependency] {
        &[]
    }

    /// Returns what a workflow may call.
    fn steps(&self) -> &[Arc<ToolSpec>] {
        &[]
    }
}

pub(super) fn nobody_to_ask() -> ToolError {
    ToolError::failed("nobody can be asked from here")
}

impl From<ToolContextParts> for ToolContext {
    fn from(parts: ToolContextParts) -> Self {
        parts.with_files(Files::in_memory())
    }
}

impl ToolContextParts {
    pub fn with_files(self, files: Files) -> ToolContext {
        ToolContext(Arc::new(self), files, None)
    }
}

impl ToolContext {
    /// Makes the context of a call in a new conversation outside any run. It has no state and
    /// nobody to ask; `adk_testing::ToolTest` gives a tool both.
    pub fn detached() -> Self {
        Self::detached_in(&random_id(), &MemoryJournal::new())
    }

    /// Makes the context of one more call in the conversation that `journal` belongs to. The
    /// files of the calls before it are kept.
    pub fn detached_in(conversation: &str, journal: &MemoryJournal) -> Self {
        let call = random_id();
        journal.files().keep();
        let parts = ToolContextParts {
            session: SessionKey::new("detached", "local", conversation),
            conversation: conversation.into(),
            invocation: random_id(),
            idempotency_key: call.clone(),
            resumed: false,
            state: Arc::default(),
            changes: Arc::default(),
            journal: Arc::new(journal.for_call(&*call)),
            gateway: None,
            call,
        };
        parts.with_files(journal.files().clone())
    }

    /// Returns the session's key.
    pub fn session(&self) -> &SessionKey {
        &self.0.session
    }

    /// Returns an id for keeping things per conversation. It differs between stores, for each
    /// delegated Task, and for a session that was deleted and made again.
    pub fn conversation_id(&self) -> &str {
        &self.0.conversation
    }

    /// Returns the turn's id.
    pub fn invocation_id(&self) -> &str {
        &self.0.invocation
    }

    /// Returns the call's id.
    pub fn call_id(&self) -> &str {
        &self.0.call
    }

    /// Returns a key for the service behind the tool to recognise a repeat by. Every attempt at
    /// one effect gets the same key, and no other effect does.
    pub fn idempotency_key(&self) -> &str {
        &self.0.idempotency_key
    }

    /// Tells whether this call was entered before, and then suspended or interrupted. That is no
    /// sign of consent: [`confirm`](Self::confirm) is.
    pub fn is_resumed(&self) -> bool {
        self.0.resumed
    }

    /// Reads a key of the session's state.
    pub fn state(&self, key: &str) -> Option<Value> {
        lock(&self.0.changes).get(key).or_else(|| self.0.state.get(key)).cloned()
    }

    /// Writes a key of the session's state. The change is stored together with the call's receipt.
    pub fn set_state(&self, key: impl Into<String>, value: impl Into<Value>) {
        lock(&self.0.changes).insert(key.into(), value.into());
    }

    /// Returns the value of the type `T` that the program gave to the session's handle, or else to
    /// the agent. If there is none, the error is of the kind [`Failed`](super::ToolErrorKind::Failed).
    pub fn dependency<T: Any>(&self) -> Result<&T, ToolError> {
        let found = self.gateway().and_then(|gateway| find_dependency(gateway.dependencies()));
        found.ok_or_else(|| {
            ToolError::failed(format!(
                "this run has no dependency of the type {}",
                type_name::<T>()
            ))
        })
    }

    /// Returns what the call may call, if it is a workflow.
    #[doc(hidden)]
    pub fn steps(&self) -> &[Arc<ToolSpec>] {
        self.gateway().map_or(&[], Gateway::steps)
    }

    /// Returns the session's files. Changes are stored together with the call's receipt, if the
    /// call succeeds.
    pub fn files(&self) -> &Files {
        &self.1
    }

    /// Returns this tool's private records in this conversation.
    pub fn journal(&self) -> &Arc<dyn Journal> {
        &self.0.journal
    }

    /// Tells whoever watches the run how far the call has got. The report is cut to 500
    /// characters. It is not stored, and the model does not see it.
    pub fn progress(&self, text: &str) {
        if let Some(gateway) = &self.0.gateway {
            gateway.progress(text);
        }
    }

    /// Calls one of the tools in [`ToolSpec::calls`](super::ToolSpec::calls) through the gate.
    ///
    /// `key` names the inner call within this one, in 1 to 32 ASCII letters, digits, `_` or `-`.
    /// When the tool is entered again, a key that has a receipt returns its stored result and runs
    /// nothing. A tool that the step did not offer is refused. If the inner call needs approval, or
    /// the run is cancelled, the error is of the kind
    /// [`Suspended`](super::ToolErrorKind::Suspended): return it.
    ///
    /// A mutating tool that is entered again after a cancel might redo its own work. So if it has
    /// not used its [journal](Self::journal), a person is asked first.
    pub async fn call_tool(
        &self,
        key: &str,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, ToolError> {
        match &self.0.gateway {
            Some(gateway) => gateway.call(key, tool, arguments).await,
            None => Err(ToolError::failed(format!("`{tool}` cannot be called from here"))),
        }
    }

    /// Tells whether the call is only [rehearsed](super::ToolSpec::rehearses). Its inner calls then
    /// have no effects, and what it writes to its journal and the state is dropped.
    pub fn is_rehearsal(&self) -> bool {
        self.gateway().is_some_and(Gateway::is_rehearsal)
    }

    /// Returns this context with a limit on how long its questions and jobs wait, in place of the
    /// agent's.
    pub fn within(&self, limit: Duration) -> Self {
        Self(self.0.clone(), self.1.clone(), Some(limit))
    }

    pub(super) fn pause_limit(&self) -> Option<Duration> {
        self.2
    }

    pub(super) fn gateway(&self) -> Option<&dyn Gateway> {
        self.0.gateway.as_deref()
    }
}

impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut context = f.debug_struct("ToolContext");
        context.field("session", self.session()).field("call", &self.0.call).finish_non_exhaustive()
    }
}
