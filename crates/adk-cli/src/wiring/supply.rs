//! All the configured tools, and the share of them that an agent or a workflow is granted.

use std::sync::Arc;

use adk_core::{Tool, ToolError, Toolset, async_trait};
use adk_runner::policy::Memory;
use futures_util::future::try_join_all;

use super::{
    Setup,
    tool_names::{covers, find_all},
};
use crate::failure::Failure;

/// Every configured toolset, and what they listed at the start.
pub(super) struct Supply<'a> {
    setup: &'a Setup,
    toolsets: Vec<Arc<dyn Toolset>>,
    pub(super) listed: Vec<Arc<dyn Tool>>,
}

impl Setup {
    pub(super) async fn supply(&self, memory: &Memory) -> Result<Supply<'_>, Failure> {
        let servers = self.mcp_servers()?;
        let mut listed = try_join_all(servers.iter().map(|server| server.list())).await?.concat();
        let mut toolsets: Vec<Arc<dyn Toolset>> = Vec::new();
        let mut own = self.waiting_tools();
        if self.config.memory.enabled {
            own.push(Arc::new(memory.tool()));
        }
        for tool in own {
            listed.push(tool.clone());
            toolsets.push(Arc::new(OneTool(tool)));
        }
        let apis = self.config.openapi.iter().map(|(name, config)| self.openapi(name, config));
        for api in try_join_all(apis).await? {
            listed.extend(api.list());
            toolsets.push(Arc::new(api));
        }
        let (skills, mounts) = self.skills()?;
        listed.extend(skills.list());
        toolsets.push(Arc::new(skills));
        let before_servers = toolsets.len();
        toolsets.extend(servers.into_iter().map(|server| server as Arc<dyn Toolset>));
        self.make_jobs(&mut listed, &mut toolsets)?;
        if let Some(code) = self.code(&listed, mounts)? {
            listed.push(code.tool());
            toolsets.insert(before_servers, Arc::new(code));
        }
        Ok(Supply { setup: self, toolsets, listed })
    }
}

impl Supply<'_> {
    /// Returns the tools that `key` names, with those that they call, or else all tools.
    pub(super) fn share(&self, key: &str, names: Option<&[String]>) -> Result<Vec<Grant>, Failure> {
        let mut granted = names.map(<[String]>::to_vec);
        let is_present = |name: &&String| !self.setup.is_absent(name, &self.listed);
        for name in names.into_iter().flatten().filter(is_present) {
            for tool in find_all(key, name, &self.listed)? {
                granted.get_or_insert_default().extend_from_slice(&tool.calls);
            }
        }
        let grant =
            |toolset: &Arc<dyn Toolset>| Grant { toolset: toolset.clone(), names: granted.clone() };
        Ok(self.toolsets.iter().map(grant).collect())
    }
}

struct OneTool(Arc<dyn Tool>);

#[async_trait]
impl Toolset for OneTool {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(vec![self.0.clone()])
    }
}

/// Some or all of the tools of a toolset.
pub(super) struct Grant {
    toolset: Arc<dyn Toolset>,
    names: Option<Vec<String>>,
}

#[async_trait]
impl Toolset for Grant {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        let mut tools = self.toolset.tools().await?;
        tools.retain(|tool| {
            self.names.as_ref().is_none_or(|all| all.iter().any(|it| covers(it, tool.spec())))
        });
        Ok(tools)
    }

    fn instructions(&self) -> Option<String> {
        self.toolset.instructions()
    }

    fn revision(&self) -> u64 {
        self.toolset.revision()
    }
}
