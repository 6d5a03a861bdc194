//! A Python script as the code of a workflow.

use std::{fmt, sync::Arc};

use adk_core::{
    Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
    code::{
        ExecutionContext, ExecutionError, ExecutionLanguage, ExecutionRequest, ExecutionResult,
        ExecutionStatus, ToolCalls,
    },
};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{grants::Grants, prompt::NOT_AWAITED, state::Session};

const MAX_BYTES: usize = 1 << 20;

/// A Python script that `adk_runner::Workflow::from_tool` makes a workflow of.
///
/// It reads the text `request`, awaits the workflow's agents and tools as functions, and its last
/// expression is the result. What it reads of the clock, of `random` and of files is recorded, and
/// is the same when it is run again.
pub struct Script {
    spec: ToolSpec,
    code: String,
    grants: Arc<Grants>,
}

impl Script {
    pub(crate) fn new(
        name: String,
        description: String,
        code: String,
        grants: Arc<Grants>,
    ) -> Result<Self, ExecutionError> {
        let invalid = |why: String| Err(ExecutionError::Invalid(format!("the script {why}")));
        if grants.capabilities(false).outside_effects {
            return invalid("may have effects only through its steps; grant it none".into());
        }
        if code.len() > MAX_BYTES {
            return invalid("is over the limit of 1 MiB".into());
        }
        match ruff_python_parser::parse_module(&code) {
            Ok(module) if module.suite().is_empty() => return invalid("is empty".into()),
            Ok(_) => {}
            Err(fault) => {
                let before = code.get(..fault.location.start().into()).unwrap_or_default();
                let line = before.matches('\n').count() + 1;
                return invalid(format!("has a syntax error in line {line}: {}", fault.error));
            }
        }
        let schema = json!({
            "type": "object",
            "properties": {"request": {"type": "string"}},
            "required": ["request"],
            "additionalProperties": false,
        });
        let mut spec = ToolSpec::new(name, description, schema);
        spec.effect = Effect::ReadOnly;
        Ok(Self { spec, code, grants })
    }
}

#[async_trait]
impl Tool for Script {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, call: ToolContext) -> Result<ToolOutput, ToolError> {
        let mut request = ExecutionRequest::new(ExecutionLanguage::Python, &*self.code)
            .with_policy(self.grants.policy());
        request.input = Some(arguments["request"].clone());
        let specs = call.steps().iter().map(|spec| ToolSpec::clone(spec)).collect();
        let mut context = ExecutionContext::default();
        context.tools = Some(Arc::new(Steps { specs, call: call.clone() }));
        context.journal = Some(call.journal().clone());
        context.session_files = Some(call.files().clone());
        context.call_id = Some(call.call_id().into());
        (context.resumed, context.rehearsal) = (call.is_resumed(), call.is_rehearsal());

        let mut session = Session::of_workflow(self.grants.clone());
        let result = session.execute(request, context).await.map_err(|error| match error {
            ExecutionError::Unavailable(why) | ExecutionError::Lost(why) => lost_interpreter(&why),
            error => ToolError::failed(error),
        })?;
        if !result.stdout.is_empty() {
            call.progress(result.stdout.trim_end());
        }
        match result.status {
            ExecutionStatus::Success => value(result),
            ExecutionStatus::Crashed => Err(lost_interpreter("it died")),
            _ => Err(ToolError::failed(failure(result))),
        }
    }
}

/// That is no fault of the script, which can go on from its log.
fn lost_interpreter(why: &str) -> ToolError {
    ToolError::suspend(format!("the workflow lost its Python ({why}); approve to go on"))
}

/// A script that has forgotten an `await` has left out steps, and must not seem to have succeeded.
fn value(result: ExecutionResult) -> Result<ToolOutput, ToolError> {
    if let Some(note) = result.notes.iter().find(|note| note.contains(NOT_AWAITED)) {
        return Err(ToolError::failed(note));
    }
    let text = result.output.as_ref().and_then(|output| output["$repr"].as_str());
    if text.is_some_and(|text| text.starts_with("<coroutine object")) {
        let why = format!("The last expression was {NOT_AWAITED}. Write `await` before it.");
        return Err(ToolError::failed(why));
    }
    Ok(ToolOutput::new(result.output))
}

fn failure(result: ExecutionResult) -> String {
    let parts: Vec<String> = result.traceback.into_iter().chain(result.notes).collect();
    parts.join("\n")
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Script").field("name", &self.spec.name).finish_non_exhaustive()
    }
}

struct Steps {
    specs: Vec<ToolSpec>,
    call: ToolContext,
}

#[async_trait]
impl ToolCalls for Steps {
    fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    async fn call(&self, _: u32, tool: &str, arguments: Value) -> Result<ToolOutput, ToolError> {
        self.call.call_tool("", tool, arguments).await
    }
}
