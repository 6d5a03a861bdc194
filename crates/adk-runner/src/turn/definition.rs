//! All that the loop knows of an agent.

use std::{sync::Arc, time::Duration};

use adk_core::{Plugin, SessionStore};

use super::Budget;
use crate::{
    catalog::ToolSources,
    control::DroppedRuns,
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
    pub(crate) views: Arc<ViewCache>,
    pub(crate) dropped: Arc<DroppedRuns>,
    pub(crate) detached: Arc<DetachedRuns>,
}
