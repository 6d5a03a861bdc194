//! Runs another agent as a tool, in a branch of the caller's log.

use std::{sync::Arc, time::Duration};

use adk_core::{
    Effect, Message, ModelError, Outcome, State, Status, StoreError, ToolError, ToolOutput,
    ToolSpec, event, plugin::Incoming,
};
use serde_json::json;
use tokio::time::Instant;

use super::{Definition, Opening, Turn};
use crate::{
    catalog::Current,
    control::{Interrupts, Setback, failed},
    gate::{Limits, ToolLock, Valid},
    hooks::check_input,
    log::Branch,
};

/// The deadline of a delegation whose agent has no budget of time.
const DEFAULT_TIME: Duration = Duration::from_secs(3_600);

/// A delegation has no effect of its own: each of its calls passes the gate and gets a receipt.
pub(crate) fn spec(specialist: &Definition) -> ToolSpec {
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
    let mut spec = ToolSpec::new(&*specialist.name, &*specialist.description, schema);
    (spec.effect, spec.parallel_safe) = (Effect::ReadOnly, specialist.is_parallel);
    spec
}

/// Starts or continues the branch of a call to `specialist`.
pub(super) async fn delegate(
    parent: &Turn<'_>,
    specialist: &Definition,
    call: &Valid,
    tool_lock: &Arc<ToolLock>,
) -> Result<Result<ToolOutput, ToolError>, StoreError> {
    let catalog = match parent.interrupts.unless_interrupted(specialist.tools.catalog()).await {
        Ok(Ok(catalog)) => catalog,
        Ok(Err(why)) if call.is_in_workflow => return Ok(Err(mismatch(parent, specialist, &why))),
        Ok(Err(why)) => return Ok(Err(ToolError::failed(why))),
        Err(ending) => return Ok(Err(ToolError::suspend(ending.detail))),
    };
    let id = call.id.as_str();
    let turn = branch_off(parent, specialist, catalog, id, tool_lock.clone(), call.is_in_workflow);
    if call.is_in_workflow
        && let Some(tool) = lost_tool(&turn)
    {
        let why = format!("it has an open call to `{tool}`, and no longer has that tool");
        return Ok(Err(mismatch(parent, specialist, &why)));
    }

    let mut opening = None;
    if turn.branch.progress(|turn| turn.input.is_none()) {
        let request = Message::user(call.arguments["request"].as_str().unwrap_or_default());
        let check = check_input(&turn.plugins, Incoming::new(turn.branch.log.key(), &request));
        let mut input = match parent.interrupts.unless_interrupted(check).await {
            Ok(Ok(request)) => event::Input::new(Message::user(request.text())),
            Ok(Err(why)) => return Ok(Err(ToolError::failed(why))),
            Err(ending) => return Ok(Err(ToolError::suspend(ending.detail))),
        };
        input.workflow.clone_from(&specialist.workflow);
        opening = Some(Opening { input, state: State::new() });
    }
    let ended = || turn.branch.progress(|turn| turn.ended.clone());
    if let Some(outcome) = ended() {
        return Ok(report(outcome));
    }
    let log = turn.branch.log;
    log.watch(turn.branch.id, &specialist.plugins);
    let paused = turn.run(opening).await?;
    log.commit().await?;
    log.unwatch(id);
    Ok(ended().map_or_else(|| Err(ToolError::suspend(paused.detail)), report))
}

/// Returns the tool of a call that was admitted or asked about, if the agent no longer has it.
fn lost_tool(turn: &Turn<'_>) -> Option<String> {
    let open = turn.branch.progress(|turn| turn.open.clone());
    let known = open.iter().filter_map(|call| turn.branch.log.call(&call.id));
    let mut begun = known.filter(|call| call.is_paused() || call.is_running());
    begun.find(|it| turn.catalog.get(&it.call.name).is_none()).map(|lost| lost.call.name)
}

/// Leaves a workflow's step open, where a failure would be its result for good.
fn mismatch(parent: &Turn<'_>, specialist: &Definition, why: &str) -> ToolError {
    let why = format!(
        "a workflow's agent `{}` cannot go on: {why}. Put that right, and resume",
        specialist.name
    );
    parent.shared.setback.get_or_init(|| Setback::Mismatch(why.clone()));
    ToolError::suspend(why)
}

/// Tells whether a Task was resumed at step `resumed_at` only to have its request refused again.
/// Pausing once more would hold the turn for ever, so the Task fails and its parent is told.
pub(super) fn is_hopeless(turn: &Turn<'_>, error: &ModelError, resumed_at: Option<u32>) -> bool {
    let refused = matches!(
        error,
        ModelError::ContextOverflow { .. } | ModelError::Status { status: 400 | 413 | 422, .. }
    );
    refused
        && turn.branch.id.is_some()
        && resumed_at == Some(turn.branch.progress(|turn| turn.steps))
        && turn.branch.log.view(|view| view.thread(None).turn.resumed_after) == failed(error).reason
}

/// Makes the turn of the agent that the call `id` delegates to.
pub(super) fn branch_off<'a>(
    parent: &'a Turn<'a>,
    agent: &'a Definition,
    catalog: Current,
    id: &'a str,
    tool_lock: Arc<ToolLock>,
    is_in_workflow: bool,
) -> Turn<'a> {
    let deadline = Instant::now().checked_add(agent.budget.time.unwrap_or(DEFAULT_TIME));
    let mut calls = parent.limits.calls.clone();
    calls.extend(agent.budget.tool_calls.map(|limit| (Some(id.into()), limit)));
    Turn {
        shared: parent.shared,
        parent: Some(parent),
        agent,
        catalog,
        branch: Branch { log: parent.branch.log, id: Some(id) },
        interrupts: Interrupts {
            deadline: deadline.into_iter().chain(parent.interrupts.deadline).min(),
            tool_timeout: agent.tool_timeout,
            ..parent.interrupts
        },
        plugins: agent.instructor.iter().chain(&agent.plugins).cloned().collect(),
        dependencies: parent.dependencies_for(agent),
        tool_lock,
        team: Vec::new(),
        guards: parent.guards.iter().chain(&agent.plugins).cloned().collect(),
        limits: Limits {
            witness_lifetime: agent.witness_lifetime,
            calls,
            can_wait: parent.limits.can_wait,
            pause_timeout: agent.pause_timeout.or(parent.limits.pause_timeout),
            parallel: parent.limits.parallel.min(agent.budget.parallel as usize),
            is_in_workflow,
            out_of_calls: false.into(),
        },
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
        _ => Err(ToolError::failed(format!("The work was not done: {detail}. {text}").trim_end())),
    }
}
