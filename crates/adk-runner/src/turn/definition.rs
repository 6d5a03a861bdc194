//! All that the loop knows of an agent.

use std::{collections::HashSet, sync::Arc, time::Duration};

use adk_core::{Plugin, SessionStore};
use adk_internal::Dependency;

use super::{Budget, Output};
use crate::{
    catalog::ToolSources,
    control::DroppedRuns,
    error::RunError,
    log::{DetachedRuns, OneShots, ViewCache},
    step::Prompt,
};

#[derive(Clone)]
pub(crate) struct Definition {
    /// Sets this agent apart from every other of the process, whatever their names.
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) prompt: Prompt,
    pub(crate) tools: Arc<ToolSources>,
    /// The agents that this one, or a workflow of its own, can delegate to.
    pub(crate) specialists: Vec<Arc<Definition>>,
    /// Whether delegations to this agent may run beside others.
    pub(crate) is_parallel: bool,
    /// Whether it holds conversations, as a Task or a workflow does not.
    pub(crate) converses: bool,
    /// The names of the agents that this one can hand off to.
    pub(crate) targets: Vec<String>,
    /// Whether it stays in charge after the turn in which it was handed the conversation.
    pub(crate) stays: bool,
    /// The other agents that can come to be in charge of this one's sessions.
    pub(crate) team: Vec<Arc<Definition>>,
    /// The workflow that each turn runs, if the agent has no model.
    pub(crate) workflow: Option<String>,
    /// What adds the part of the instruction that changes.
    pub(crate) instructor: Option<Arc<dyn Plugin>>,
    pub(crate) output: Option<Output>,
    /// The key of the state that gets each answer.
    pub(crate) output_key: Option<String>,
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) plugins: Vec<Arc<dyn Plugin>>,
    /// A Task that was given no store has none, and gets a new session in memory for each run.
    pub(crate) store: Option<Arc<dyn SessionStore>>,
    pub(crate) budget: Budget,
    pub(crate) tool_timeout: Duration,
    pub(crate) witness_lifetime: Duration,
    pub(crate) pause_timeout: Option<Duration>,
    /// Whether a new message leaves a waiting turn to wait.
    pub(crate) keeps_waiting: bool,
    pub(crate) views: Arc<ViewCache>,
    pub(crate) dropped: Arc<DroppedRuns>,
    pub(crate) detached: Arc<DetachedRuns>,
    /// Present if the store is the agent's own, in memory.
    pub(crate) one_shots: Option<Arc<OneShots>>,
}

impl Definition {
    /// Returns this agent, and every agent that can work for it.
    pub(crate) fn all_agents(&self) -> Vec<&Self> {
        let (mut agents, mut seen, mut all) = (vec![self], HashSet::new(), Vec::new());
        while let Some(agent) = agents.pop() {
            if seen.insert(agent.id) {
                all.push(agent);
                agents.extend(agent.specialists.iter().chain(&agent.team).map(|other| &**other));
            }
        }
        all
    }

    /// Returns the tools of those agents, and of their workflows.
    pub(crate) fn all_tools(&self) -> Vec<&ToolSources> {
        let mut all: Vec<_> = self.all_agents().into_iter().map(|agent| &*agent.tools).collect();
        let mut next = 0;
        while let Some(&sources) = all.get(next) {
            all.extend(sources.of_workflows());
            next += 1;
        }
        all
    }

    /// Tells whether any of those is the tool `name`.
    pub(crate) async fn has_tool(&self, name: &str) -> Result<bool, RunError> {
        for sources in self.all_tools() {
            if sources.catalog().await.map_err(RunError::Tools)?.get(name).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn specialist(&self, id: u64) -> Option<&Self> {
        self.specialists.iter().map(|specialist| &**specialist).find(|it| it.id == id)
    }
}
