//! The tools of one API.

use std::{fmt, sync::Arc};

use adk_core::{Tool, ToolError, Toolset, async_trait};

/// The operations of one OpenAPI file. `name` begins the name of each tool.
#[derive(Clone)]
pub struct OpenApiToolset {
    pub(crate) name: String,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) instructions: Option<String>,
}

impl OpenApiToolset {
    /// Returns the API's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the tools. The spec of a deferred one has only an outline of its schema.
    pub fn list(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.clone()
    }
}

#[async_trait]
impl Toolset for OpenApiToolset {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(self.list())
    }

    fn instructions(&self) -> Option<String> {
        self.instructions.clone()
    }
}

impl fmt::Debug for OpenApiToolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenApiToolset").field("name", &self.name).finish_non_exhaustive()
    }
}
