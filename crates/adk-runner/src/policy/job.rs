//! Makes a job of a tool that takes a callback's address.

use std::{fmt, sync::Arc, time::Duration};

use adk_core::{Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, tool::ReadBack};
use serde_json::Value;

use crate::error::BuildError;

/// A tool that only starts some work, whose result is posted to an address later.
///
/// The model does not see the argument that takes the address. It is filled in with a prefix and
/// the job's token, and the call returns what is [delivered](crate::Agent::deliver) with that token.
pub struct Job {
    tool: Arc<dyn Tool>,
    spec: ToolSpec,
    argument: String,
    prefix: String,
    timeout: Option<Duration>,
}

impl Job {
    /// Wraps `tool`, whose `argument` is to get `prefix` followed by the token.
    pub fn new(
        tool: impl Tool + 'static,
        argument: impl Into<String>,
        prefix: impl Into<String>,
    ) -> Result<Self, BuildError> {
        let (mut spec, argument) = (tool.spec().clone(), argument.into());
        let fields = spec.schema.get_mut("properties").and_then(Value::as_object_mut);
        if fields.and_then(|fields| fields.shift_remove(&argument)).is_none() {
            let tool = &spec.name;
            return Err(BuildError(format!("the tool {tool:?} has no argument {argument:?}")));
        }
        if let Some(Value::Array(required)) = spec.schema.get_mut("required") {
            required.retain(|name| *name != argument);
        }
        Ok(Self { tool: Arc::new(tool), spec, argument, prefix: prefix.into(), timeout: None })
    }

    /// Sets how long the result is waited for. After that, the call is uncertain.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

#[async_trait]
impl Tool for Job {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        let start = async |token: String| {
            let mut arguments = arguments;
            arguments[&self.argument] = format!("{}{token}", self.prefix).into();
            // A service may quote its request in an error, which the model reads.
            let started = self.tool.call(arguments, context.clone()).await;
            started.map(drop).map_err(|error| error.hiding(&token))
        };
        let waits = self.timeout.map_or_else(|| context.clone(), |limit| context.within(limit));
        waits.wait_for_job("job", &*self.spec.name, start).await.map(ToolOutput::new)
    }

    async fn read_back(&self, arguments: Value, context: ToolContext) -> ReadBack {
        self.tool.read_back(arguments, context).await
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("spec", &self.spec).finish_non_exhaustive()
    }
}
