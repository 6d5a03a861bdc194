//! All that the loop knows of an agent.

use std::{sync::Arc, time::Duration};

use adk_core::{Plugin, SessionStore};

use super::Budget;
use crate::{
    catalog::ToolSources,
    control::DroppedRuns,
    error::RunError,
    log::{DetachedRuns, ViewCache},
    step::Prompt,
};

#[derive(Clone)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) prompt: Prompt,
    pub(crate) tools: Arc<ToolSources>,
    /// The agents that this one can delegate to.
    pub(crate) specialists: Vec<Arc<Definition>>,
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
}

impl Definition {
    /// Tells whether this agent has a tool, or one that it delegates to has.
    pub(crate) async fn has_tool(&self, name: &str) -> Result<bool, RunError> {
        let mut agents = vec![self];
        while let Some(agent) = agents.pop() {
            if agent.tools.catalog().await.map_err(RunError::Tools)?.get(name).is_some() {
                return Ok(true);
            }
            agents.extend(agent.specialists.iter().map(|specialist| &**specialist));
        }
        Ok(false)
    }
}
