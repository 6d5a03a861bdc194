//! Lets code call tools through the gate.

use std::sync::Arc;

use adk_core::{ToolContext, ToolError, ToolOutput, ToolSpec, code::ToolCalls};
use async_trait::async_trait;
use serde_json::Value;

use crate::stopwatch::Stopwatch;

/// All that an executor gets of a [`ToolContext`].
pub(crate) struct Gate {
    pub context: ToolContext,
    pub specs: Arc<[ToolSpec]>,
    pub clock: Arc<Stopwatch>,
}

#[async_trait]
impl ToolCalls for Gate {
    fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    async fn call(
        &self,
        ordinal: u32,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, ToolError> {
        let _pause = self.clock.pause();
        self.context.call_tool(&ordinal.to_string(), tool, arguments).await
    }
}
