//! The tools of one API.

use std::{fmt, path::PathBuf, sync::Arc};

use adk_core::{Tool, ToolError, Toolset, async_trait};

use crate::{OpenApiToolsetBuilder, builder::Source};

/// The operations of one OpenAPI file. `name` begins the name of each tool.
#[derive(Clone)]
pub struct OpenApiToolset {
    pub(crate) name: String,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) instructions: Option<String>,
}

impl OpenApiToolset {
    /// Configures the API that a JSON or YAML file describes.
    pub fn file(name: impl Into<String>, path: impl Into<PathBuf>) -> OpenApiToolsetBuilder {
        OpenApiToolsetBuilder::new(name.into(), Source::File(path.into()))
    }

    /// Configures an API whose file is fetched once, when it is loaded.
    pub fn url(name: impl Into<String>, url: impl Into<String>) -> OpenApiToolsetBuilder {
        OpenApiToolsetBuilder::new(name.into(), Source::Url(url.into()))
    }

    /// Configures an API from the text of its file.
    pub fn text(name: impl Into<String>, text: impl Into<String>) -> OpenApiToolsetBuilder {
        OpenApiToolsetBuilder::new(name.into(), Source::Text(text.into()))
    }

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
