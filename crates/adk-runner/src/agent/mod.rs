//! An agent: a model, its tools, its policies and the store of its sessions.

mod builder;
mod delivery;
mod flow;
mod grants;
mod team;
mod workflow;

use std::{fmt, sync::Arc};

use adk_core::{Model, SessionStore, ToolSpec};
use adk_internal::random_id;

pub use self::{
    builder::AgentBuilder,
    delivery::{Delivery, DeliveryError, session_of_job},
    flow::Flow,
    workflow::Workflow,
};
use crate::{
    error::RunError,
    session::{Input, Run, Session},
    turn::Definition,
};

/// A model with its tools, policies and sessions. Clones are the same agent.
#[derive(Clone)]
pub struct Agent(pub(crate) Arc<Definition>);

impl Agent {
    /// Starts to describe an agent that thinks with `model`.
    pub fn builder(model: impl Model + 'static) -> AgentBuilder {
        AgentBuilder::new(Arc::new(model))
    }

    /// Starts to describe an agent that has no model, and runs a workflow on every input. It has
    /// the workflow's name and description.
    pub fn from_workflow(workflow: Workflow) -> AgentBuilder {
        AgentBuilder::new(Arc::new(workflow::NoModel)).running(workflow)
    }

    /// Returns the agent's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Returns the name of the agent's model.
    pub fn model_name(&self) -> &str {
        self.0.prompt.model.name()
    }

    /// Lists the tools that the agent has now, deferred ones and its Tasks included.
    pub async fn tools(&self) -> Result<Vec<Arc<ToolSpec>>, RunError> {
        let catalog = self.0.tools.catalog().await.map_err(RunError::Tools)?;
        Ok([&catalog.specs[..], &catalog.deferred[..]].concat())
    }

    /// Returns the store of the agent's sessions. Only a [`Task`](crate::Task) that was given none has
    /// none.
    pub fn store(&self) -> Option<&Arc<dyn SessionStore>> {
        self.0.store.as_ref()
    }

    /// Returns a handle on the session with this id, which is made by its first turn.
    pub fn session(&self, id: impl Into<String>) -> Session {
        Session::new(self.0.clone(), id.into())
    }

    /// Runs one turn in a new session, which [`Run::session`] returns.
    ///
    /// An agent that was given no store keeps the latest 1,000 such sessions. An older one is
    /// deleted once it has no handle, unless it waits or has been continued by its id.
    pub fn run(&self, input: impl Into<Input>) -> Run {
        let mut session = self.session(random_id());
        session.one_shot = Some(Arc::new(()));
        session.run(input)
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("name", &self.name()).finish_non_exhaustive()
    }
}
