//! The steps that a workflow's code can take.

use std::time::{Duration, SystemTime};

use adk_core::{ToolContext, ToolError};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{text::excerpt, turn::workflow::REQUEST};

/// The runner names a workflow's steps by what they ask for.
const NO_KEY: &str = "";

/// How a [`Workflow`](crate::Workflow)'s code takes its steps. Clones belong to the same run.
///
/// Steps that are awaited together run in parallel. One that has to wait does not return before the
/// wait is over, which may be days later and in another process.
///
/// - A step that waits goes on once its wait is over and no other step is running. If it lost a
///   `select!`, it is listed as waiting until the workflow ends.
/// - If the code ends while steps are running, those finish and no more start.
#[derive(Clone, Debug)]
pub struct Flow(pub(super) ToolContext);

impl Flow {
    /// Has an agent work on a request, and returns its typed result or else its answer as text.
    pub async fn agent<T: DeserializeOwned>(
        &self,
        name: &str,
        request: impl Into<String>,
    ) -> Result<T, ToolError> {
        let arguments = json!({ REQUEST: request.into() });
        let mut report = self.0.call_tool(NO_KEY, name, arguments).await?.content;
        let field = if report.get("result").is_some() { "result" } else { "summary" };
        read(name, &report.get_mut(field).map(Value::take).unwrap_or_default())
    }

    /// Calls a tool or another workflow. A caller that has no use for the result can ask for `()`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T, ToolError> {
        let arguments = match serde_json::to_value(arguments).map_err(ToolError::failed)? {
            Value::Null => json!({}),
            object @ Value::Object(_) => object,
            other => json!({ REQUEST: other }),
        };
        read(name, &self.0.call_tool(NO_KEY, name, arguments).await?.content)
    }

    /// Asks a person for a value of the type `T`. It fails if they decline.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        question: impl Into<String>,
    ) -> Result<T, ToolError> {
        self.0.ask_for(NO_KEY, question).await
    }

    /// Succeeds once a person has approved.
    pub async fn confirm(&self, question: &str) -> Result<(), ToolError> {
        self.0.confirm(NO_KEY, question).await
    }

    /// Waits for up to ten years, counted from when the code first came here.
    pub async fn sleep(&self, time: Duration) -> Result<(), ToolError> {
        self.0.sleep(NO_KEY, time).await
    }

    /// Waits until a time, at most ten years from now.
    pub async fn sleep_until(&self, time: SystemTime) -> Result<(), ToolError> {
        self.0.sleep_until(NO_KEY, time).await
    }

    /// Returns this flow with a limit on how long its questions wait.
    pub fn within(&self, limit: Duration) -> Self {
        Self(self.0.within(limit))
    }

    /// Returns the context of the workflow's own call, for its session, its dependencies, its files
    /// and its state. Reading those is no step, so it may give something else at the next entry.
    pub fn context(&self) -> &ToolContext {
        &self.0
    }
}

fn read<T: DeserializeOwned>(step: &str, result: &Value) -> Result<T, ToolError> {
    T::deserialize(result).or_else(|error| {
        let nothing = (size_of::<T>() == 0).then(|| T::deserialize(Value::Null).ok()).flatten();
        nothing.ok_or_else(|| {
            let result = excerpt(&result.to_string(), 200).into_owned();
            ToolError::failed(format!("`{step}` gave {result}, which has another type: {error}"))
        })
    })
}
