//! The tool `call_tool`.

use std::sync::Arc;

use adk_core::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::search::SearchTools;
use crate::text::excerpt;

pub(super) const NAME: &str = "call_tool";

/// Makes one inner call, so the gate judges that by the deferred tool's own declaration.
pub(super) struct CallTool {
    spec: ToolSpec,
    search: Arc<SearchTools>,
}

impl CallTool {
    pub(super) fn new(search: Arc<SearchTools>) -> Self {
        let schema = json!({
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "arguments": {"type": "object", "additionalProperties": true},
            },
            "required": ["name"],
            // A model that put the tool's arguments here would otherwise call it without them.
            "additionalProperties": false,
        });
        let mut spec = ToolSpec::new(NAME, "Runs a tool that search_tools has found.", schema);
        (spec.effect, spec.polling) = (Effect::ReadOnly, true);
        spec.calls = search.tools.iter().map(|tool| tool.spec.name.clone()).collect();
        Self { spec, search }
    }
}

#[async_trait]
impl Tool for CallTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, mut given: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        let name = given["name"].as_str().unwrap_or_default();
        let Some(tool) = self.search.named(name) else {
            let near: Vec<_> = self.search.ranked(name).take(3).map(|t| &*t.spec.name).collect();
            return Err(ToolError::failed(format!(
                "search_tools has no tool `{}`. The nearest are [{}]. A tool that you were offered \
                 is called without call_tool.",
                excerpt(name, 64),
                near.join(", ")
            )));
        };
        let arguments = given.get_mut("arguments").map_or_else(|| json!({}), Value::take);
        context.call_tool("1", &tool.spec.name, arguments).await
    }
}
