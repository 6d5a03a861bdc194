//! The policy of a specialist: every step calls a tool, and only `task.complete` finishes.

use std::{fmt, sync::Arc};

use adk_core::{
    Effect, Outcome, Plugin, Reason, Status, ToolResult, ToolSpec, async_trait,
    json::schema_of,
    model::ToolChoice,
    plugin::{CallContext, RunContext, Step, StepDecision},
};
use serde_json::{Value, json};

use crate::{
    catalog::{COMPLETE, check_schema},
    text::annotate,
};

type Controller = dyn Fn(&RunContext, &ToolSpec) -> bool + Send + Sync;

/// Turns an agent into a specialist, through [`AgentBuilder::task`](crate::AgentBuilder::task).
///
/// Each step must call a tool, each result says how many steps are left, a third identical call
/// is refused, and the run ends only by a call to `task.complete` with a status and a summary.
#[derive(Clone, Default)]
pub struct Task {
    result: Option<Value>,
    controller: Option<Arc<Controller>>,
}

impl Task {
    /// Makes a Task that may use all its tools at every step, and has no typed result.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires a result that matches the schema of `T`, which arrives in [`Outcome::result`].
    /// [`AgentBuilder::output`](crate::AgentBuilder::output) also makes sure that it deserialises.
    pub fn result<T: schemars::JsonSchema>(self) -> Self {
        self.result_schema(schema_of::<T>().to_value())
    }

    /// Requires a result that matches a JSON Schema.
    pub fn result_schema(self, schema: Value) -> Self {
        Self { result: Some(schema), ..self }
    }

    /// Offers at each step only the tools that `allows` accepts, given the receipts and the state
    /// so far. `task.complete` is always offered.
    pub fn controller(
        self,
        allows: impl Fn(&RunContext, &ToolSpec) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { controller: Some(Arc::new(allows)), ..self }
    }

    /// Fails if no result could be checked against the schema.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.result.iter().try_for_each(check_schema).map_err(|why| format!("the result {why}"))
    }

    /// Declares `task.complete`.
    pub(crate) fn spec(&self) -> ToolSpec {
        let mut schema = json!({
            "type": "object",
            "properties": {
                "status": {"type": "string", "enum": ["completed", "failed"]},
                "summary": {"type": "string", "minLength": 1},
            },
            "required": ["status", "summary"],
            "additionalProperties": false,
        });
        if let Some(mut result) = self.result.clone() {
            relocate(&mut result);
            schema["properties"]["result"] = result;
            schema["if"] = json!({"properties": {"status": {"const": "completed"}}});
            schema["then"] = json!({"required": ["result"]});
        }
        let mut spec = ToolSpec::new(COMPLETE, "Finishes the task and reports on it.", schema);
        (spec.effect, spec.polling) = (Effect::ReadOnly, true);
        spec
    }
}

/// Rewrites a schema's references to itself for its new place inside that of `task.complete`.
fn relocate(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.retain(|key, value| !(value.is_string() && (key == "$schema" || key == "$id")));
            for (key, value) in fields {
                match value.as_str().and_then(|reference| reference.strip_prefix('#')) {
                    Some(path) if key == "$ref" && (path.is_empty() || path.starts_with('/')) => {
                        *value = format!("#/properties/result{path}").into();
                    }
                    _ => relocate(value),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(relocate),
        _ => {}
    }
}

/// The Task's rules, as a plugin of its agent.
pub(crate) struct TaskPolicy(pub(crate) Task);

#[async_trait]
impl Plugin for TaskPolicy {
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        if let Some(allows) = &self.0.controller {
            step.retain_tools(|spec| spec.name == COMPLETE || allows(run, spec));
        }
        step.set_tool_choice(ToolChoice::Required);
        StepDecision::Continue
    }

    async fn after_tool(&self, run: &RunContext, call: &CallContext<'_>, result: &mut ToolResult) {
        // A Task that this one delegates to counts its own steps, and has told the same number.
        let told = result.content.get("steps_left") == Some(&run.steps_left.into());
        if !call.nested && !told {
            annotate(&mut result.content, "steps_left", run.steps_left);
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("result", &self.result).finish_non_exhaustive()
    }
}

/// Returns the ending that the valid arguments of `task.complete` propose.
pub(crate) fn ending(arguments: &Value) -> Outcome {
    let mut outcome = match arguments["status"].as_str() {
        Some("completed") => Outcome::new(Status::Completed),
        _ => Outcome::failed(Reason::TaskFailed, "the Task reported that it failed"),
    };
    outcome.text = arguments["summary"].as_str().unwrap_or_default().into();
    outcome.result = arguments.get("result").cloned();
    outcome
}
