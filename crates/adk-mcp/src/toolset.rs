//! The tools of one server.

use std::{ffi::OsString, fmt, sync::Arc};

use adk_core::{Tool, ToolError, Toolset};
use async_trait::async_trait;
use tokio::sync::Mutex;

use crate::{
    McpError, McpToolsetBuilder, builder::Target, rules::Rules, server::Server, tool::McpTool,
};

/// The tools of one MCP server.
///
/// It connects when its tools are first listed. A child process ends when the toolset and all its
/// tools are dropped, or when the host does.
pub struct McpToolset {
    server: Arc<Server>,
    rules: Rules,
    listing: Mutex<Listing>,
}

#[derive(Default)]
struct Listing {
    tools: Vec<Arc<McpTool>>,
    /// False until a listing has been completed, so that one that fails or is dropped is redone.
    current: bool,
}

impl McpToolset {
    /// Configures a server that runs as a child process. `command` is a program and its arguments,
    /// which no shell reads.
    pub fn stdio(
        name: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> McpToolsetBuilder {
        McpToolsetBuilder::new(
            name.into(),
            Target::Command(command.into_iter().map(Into::into).collect()),
        )
    }

    /// Configures a server that is reached over streamable HTTP.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> McpToolsetBuilder {
        McpToolsetBuilder::new(name.into(), Target::Url(url.into()))
    }

    pub(crate) fn new(server: Server, rules: Rules) -> Self {
        Self { server: Arc::new(server), rules, listing: Mutex::default() }
    }

    /// Returns the server's name, with which the names of its tools begin.
    pub fn name(&self) -> &str {
        &self.server.name
    }

    /// Lists the tools as [`Toolset::tools`] does, with a typed error.
    ///
    /// The server is asked again only if it has announced a change or was reconnected. A tool
    /// whose declaration is unchanged stays the same `Arc`.
    pub async fn list(&self) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        let server = &self.server;
        let mut listing = self.listing.lock().await;
        let connection = server.connection().await?;
        if connection.take_tools_changed() || !listing.current {
            listing.current = false;
            let declared = tokio::time::timeout(server.connect_timeout, connection.list(server))
                .await
                .unwrap_or_else(|_| Err(format!("it took more than {:?}", server.connect_timeout)))
                .map_err(|problem| format!("cannot list its tools: {problem}"))
                .map_err(|problem| McpError::unavailable(&server.name, problem))?;
            let specs = self.rules.apply(&server.name, &declared);
            let specs = specs.map_err(|problem| McpError::configuration(&server.name, problem))?;
            let tools = specs.into_iter().map(|(name, spec)| {
                let tool = McpTool::new(Arc::clone(server), name, spec);
                let known = listing.tools.iter().find(|known| known.is_same(&tool));
                known.cloned().unwrap_or_else(|| Arc::new(tool))
            });
            *listing = Listing { tools: tools.collect(), current: true };
        }
        Ok(listing.tools.iter().map(|tool| Arc::clone(tool) as _).collect())
    }
}

#[async_trait]
impl Toolset for McpToolset {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        self.list().await.map_err(ToolError::failed)
    }
}

impl fmt::Debug for McpToolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpToolset").field("name", &self.name()).finish_non_exhaustive()
    }
}
