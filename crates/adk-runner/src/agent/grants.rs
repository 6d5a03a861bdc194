//! What an agent's model, or a workflow's code, may call.

use std::sync::Arc;

use adk_core::{Tool, Toolset};

use super::{Agent, Workflow};
use crate::{
    catalog::{Action, Entry, ToolSources},
    turn::{Definition, delegation_spec},
};

#[derive(Default)]
pub(super) struct Grants {
    pub(super) entries: Vec<Result<Entry, String>>,
    pub(super) toolsets: Vec<Arc<dyn Toolset>>,
    /// The agents that are called from here, or from a workflow that is.
    specialists: Vec<Arc<Definition>>,
}

impl Grants {
    pub(super) fn tool(&mut self, tool: Arc<dyn Tool>) {
        self.entries.push(Entry::tool(tool));
    }

    pub(super) fn agent(&mut self, Agent(agent): Agent) {
        self.entries.push(if agent.targets.is_empty() {
            Entry::new(delegation_spec(&agent), Action::Delegate(agent.id))
        } else {
            Err(format!("{:?} hands conversations off, so it cannot be called", agent.name))
        });
        self.specialists.push(agent);
    }

    pub(super) fn workflow(&mut self, workflow: Workflow) {
        let Workflow { code, spec, is_unlisted, steps } = workflow;
        let entry = steps.build().and_then(|(steps, specialists)| {
            self.specialists.extend(specialists);
            let mut entry = Entry::new(spec, Action::Tool(code))?;
            (entry.steps, entry.is_unlisted) = (Some(Arc::new(steps)), is_unlisted);
            Ok(entry)
        });
        self.entries.push(entry);
    }

    pub(super) fn build(self) -> Result<(ToolSources, Vec<Arc<Definition>>), String> {
        let entries = self.entries.into_iter().collect::<Result<_, _>>()?;
        Ok((ToolSources::new(entries, self.toolsets)?, self.specialists))
    }
}
