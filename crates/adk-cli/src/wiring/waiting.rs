//! The tools that wait: `ask_user`, `sleep`, and those that `[jobs]` names.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{Tool, ToolError, Toolset, async_trait};
use adk_internal::lock;
use adk_runner::{
    BuildError,
    policy::{self, Job},
};

use super::{Setup, tool_names::find};
use crate::{config, failure::Failure};

impl Setup {
    /// Returns the built-in tools that the configuration turns on.
    pub(super) fn waiting_tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        if self.config.agent.ask_user {
            tools.push(Arc::new(policy::ask_user()));
        }
        if self.config.agent.sleep {
            tools.push(Arc::new(policy::sleep()));
        }
        tools
    }

    /// Makes jobs of the tools that `[jobs]` names, both in `listed` and whenever they are listed again.
    pub(super) fn make_jobs(
        &self,
        listed: &mut [Arc<dyn Tool>],
        toolsets: &mut [Arc<dyn Toolset>],
    ) -> Result<(), Failure> {
        if self.config.jobs.is_empty() {
            return Ok(());
        }
        for name in self.config.jobs.keys().filter(|name| !self.is_absent(name, listed)) {
            find("jobs", name, listed)?;
        }
        let jobs = Arc::new(Jobs { named: self.config.jobs.clone(), made: Mutex::default() });
        for tool in listed {
            *tool = jobs.wrap(tool.clone())?;
        }
        for toolset in toolsets {
            *toolset = Arc::new(WithJobs(toolset.clone(), jobs.clone()));
        }
        Ok(())
    }
}

struct Jobs {
    named: BTreeMap<String, config::Job>,
    /// The runner compiles a tool's schema again whenever it is given another `Arc`.
    made: Mutex<HashMap<String, Made>>,
}

struct Made {
    tool: Arc<dyn Tool>,
    job: Arc<dyn Tool>,
}

impl Jobs {
    fn wrap(&self, tool: Arc<dyn Tool>) -> Result<Arc<dyn Tool>, BuildError> {
        let name = tool.spec().name.clone();
        let Some(config) = self.named.get(&name) else { return Ok(tool) };
        let mut made = lock(&self.made);
        if let Some(made) = made.get(&name).filter(|made| Arc::ptr_eq(&made.tool, &tool)) {
            return Ok(made.job.clone());
        }
        let mut job = Job::new(tool.clone(), &config.argument, &config.prefix)?;
        if let Some(ms) = config.timeout_ms {
            job = job.timeout(Duration::from_millis(ms.get()));
        }
        let job: Arc<dyn Tool> = Arc::new(job);
        made.insert(name, Made { tool, job: job.clone() });
        Ok(job)
    }
}

struct WithJobs(Arc<dyn Toolset>, Arc<Jobs>);

#[async_trait]
impl Toolset for WithJobs {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        let tools = self.0.tools().await?.into_iter();
        tools.map(|tool| self.1.wrap(tool).map_err(ToolError::failed)).collect()
    }

    fn instructions(&self) -> Option<String> {
        self.0.instructions()
    }

    fn revision(&self) -> u64 {
        self.0.revision()
    }
}
