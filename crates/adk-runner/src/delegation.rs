//! Runs another agent as a tool, in a branch of the caller's log.

use std::time::Duration;

use adk_core::{
    Effect, Message, Outcome, State, Status, StoreError, ToolError, ToolOutput, ToolSpec, event,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{Agent, turn::Turn};

/// The deadline of a delegation whose agent has no budget of time.
const DEFAULT_TIME: Duration = Duration::from_secs(3_600);

/// A delegation has no effect of its own: each of its calls passes the gate and gets a receipt.
pub(crate) fn spec(specialist: &Agent) -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "request": {
                "type": "string",
                "minLength": 1,
                "description": "What to do, with every fact that is needed.",
            },
        },
        "required": ["request"],
        "additionalProperties": false,
    });
    let mut spec = ToolSpec::new(specialist.name(), &*specialist.0.description, schema);
    spec.effect = Effect::ReadOnly;
    spec
}

impl Turn<'_> {
    /// Starts or continues the branch of the call `id`.
    pub(crate) async fn delegate(
        &self,
        specialist: &Agent,
        id: &str,
        arguments: &Value,
    ) -> Result<Result<ToolOutput, ToolError>, StoreError> {
        let agent = &*specialist.0;
        let catalog = match self.unless_interrupted(agent.tools.catalog()).await {
            Ok(Ok(catalog)) => catalog,
            Ok(Err(why)) | Err(Outcome { detail: why, .. }) => {
                return Ok(Err(ToolError::failed(why)));
            }
        };
        let deadline = Instant::now().checked_add(agent.budget.time.unwrap_or(DEFAULT_TIME));
        let branch = Turn {
            scope: self.scope,
            parent: Some(self),
            agent,
            catalog,
            branch: Some(id),
            plugins: agent.plugins.clone(),
            guards: self.guards.iter().chain(&agent.plugins).cloned().collect(),
            deadline: deadline.into_iter().chain(self.deadline).min(),
            out_of_calls: false.into(),
        };
        self.log().watch(Some(id), &agent.plugins);

        let (begun, ended) = branch.progress(|turn| (turn.input.is_some(), turn.ended.clone()));
        if !begun {
            let request = Message::user(arguments["request"].as_str().unwrap_or_default());
            branch.open(event::Input::new(request), State::new()).await;
        }
        let outcome = match ended {
            Some(outcome) => outcome,
            None => branch.run().await?.0,
        };
        Ok(report(outcome))
    }
}

fn report(outcome: Outcome) -> Result<ToolOutput, ToolError> {
    let Outcome { status, detail, text, result, .. } = outcome;
    match status {
        Status::Completed | Status::Uncertain => {
            let mut report = json!({"status": status, "summary": text});
            if let Some(result) = result {
                report["result"] = result;
            }
            Ok(ToolOutput::new(report))
        }
        Status::Waiting => Err(ToolError::suspend(detail)),
        _ => Err(ToolError::failed(format!("The work was not done: {detail}. {text}").trim_end())),
    }
}
