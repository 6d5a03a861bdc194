//! An agent's handle on one conversation.

mod answers;
mod begin;
mod cancel;
mod compact;
mod delete;
mod detach;
mod driver;
mod due;
mod files;
mod follow;
mod fork;
mod input;
mod kept;
mod output;
mod queue;
mod record;
mod rehearse;
mod request;
mod resume;
mod run;
mod undone;

use std::{any::Any, fmt, sync::Arc};

use adk_core::{
    Plugin, SessionKey, SessionStore, StoreError,
    model::Priority,
    store::{SessionFilter, SessionInfo},
};
use adk_internal::Dependency;

use self::driver::Start;
pub use self::{
    answers::Resume, fork::fork, input::Input, output::OutputError, queue::QueuedMessage, run::Run,
};
use crate::{
    call::StandIn,
    turn::{Definition, Output},
};

/// One conversation with an agent. Making the handle reads and writes nothing.
#[derive(Clone)]
#[must_use]
pub struct Session {
    pub(crate) agent: Arc<Definition>,
    key: SessionKey,
    pub(crate) priority: Priority,
    pub(crate) plugins: Vec<Arc<dyn Plugin>>,
    pub(crate) stand_in: Option<Arc<StandIn>>,
    /// The latest comes first.
    dependencies: Vec<Dependency>,
    output: Option<Output>,
    /// What the handles on a session share that was made for one run.
    pub(crate) one_shot: Option<Arc<()>>,
}

impl Session {
    pub(crate) fn new(agent: Arc<Definition>, id: String) -> Self {
        let key = SessionKey::new(&*agent.name, "local", id);
        Self {
            agent,
            key,
            priority: Priority::Foreground,
            plugins: Vec::new(),
            stand_in: None,
            dependencies: Vec::new(),
            output: None,
            one_shot: None,
        }
    }

    /// Sets the application, which is otherwise the agent's name.
    pub fn app(mut self, app: impl Into<String>) -> Self {
        self.key.app = app.into();
        self
    }

    /// Sets the user, who is otherwise `local`.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.key.user = user.into();
        self
    }

    /// Makes this handle's runs give way to others on a [`Leased`](crate::policy::Leased) model.
    pub fn background(mut self) -> Self {
        self.priority = Priority::Background;
        self
    }

    /// Adds a plugin to this handle's runs, after the agent's own.
    pub fn plugin(mut self, plugin: impl Plugin + 'static) -> Self {
        self.plugins.push(Arc::new(plugin));
        self
    }

    /// Gives this handle's runs a value, such as the caller's token, that
    /// [tools](adk_core::ToolContext::dependency) and
    /// [plugins](adk_core::plugin::RunContext::dependency) find by its type. It comes before an
    /// agent's of that type. It is never stored, so give it to the handle that resumes a turn too.
    pub fn dependency(mut self, value: impl Any + Send + Sync) -> Self {
        self.dependencies.insert(0, Arc::new(value));
        self
    }

    /// Returns the session's key.
    pub fn key(&self) -> &SessionKey {
        &self.key
    }

    /// Runs a new turn. Whatever the turn before left open is closed first, unless it waits and is
    /// [kept](Input::keep_waiting).
    pub fn run(&self, input: impl Into<Input>) -> Run {
        Run::new(self.clone(), Start::Input(input.into()))
    }

    /// Continues a turn that waits or was interrupted, and then each kept turn whose wait is over.
    /// If there is none, the latest outcome is reported again.
    pub fn resume(&self, resume: Resume) -> Run {
        Run::new(self.clone(), Start::Resume(resume))
    }

    fn store(&self) -> Result<&Arc<dyn SessionStore>, StoreError> {
        let none = || StoreError::Invalid("this needs an agent that has a store".into());
        self.agent.store.as_ref().ok_or_else(none)
    }

    async fn info(&self) -> Result<SessionInfo, StoreError> {
        let found = self.store()?.list(&SessionFilter::only(&self.key)).await?.pop();
        found.ok_or_else(|| StoreError::NotFound(self.key.clone()))
    }

    pub(crate) fn all_plugins(&self) -> Vec<Arc<dyn Plugin>> {
        self.agent.plugins.iter().chain(&self.plugins).cloned().collect()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("key", &self.key).finish_non_exhaustive()
    }
}
