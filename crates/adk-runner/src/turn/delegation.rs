//! Runs another agent as a tool, in a branch of the caller's log.

use std::time::Duration;

use adk_core::{
    Effect, Message, ModelError, Outcome, State, Status, StoreError, ToolError, ToolOutput,
    ToolSpec, event, plugin::Incoming,
};
use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::time::Instant;

use super::{Definition, Opening, Turn};
use crate::{
    call,
    catalog::{Action, Current},
    control::{Interrupts, failed},
    gate::{Limits, Valid},
    hooks::check_input,
    log::{Branch, Call},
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
    spec.effect = Effect::ReadOnly;
    spec
}

/// Starts or continues the branch of a call to `specialist`.
pub(super) async fn delegate(
    parent: &Turn<'_>,
    specialist: &Definition,
    call: &Valid,
) -> Result<Result<ToolOutput, ToolError>, StoreError> {
    let catalog = match parent.interrupts.unless_interrupted(specialist.tools.catalog()).await {
        Ok(Ok(catalog)) => catalog,
        Ok(Err(why)) => return Ok(Err(ToolError::failed(why))),
        Err(ending) => return Ok(Err(ToolError::suspend(ending.detail))),
    };
    let turn = branch_off(parent, specialist, catalog, call.id.as_str());
    turn.branch.log.watch(turn.branch.id, &specialist.plugins);

    let mut opening = None;
    if turn.branch.progress(|turn| turn.input.is_none()) {
        let request = Message::user(call.arguments["request"].as_str().unwrap_or_default());
        let check = check_input(&turn.plugins, Incoming::new(turn.branch.log.key(), &request));
        let input = match parent.interrupts.unless_interrupted(check).await {
            Ok(Ok(request)) => event::Input::new(Message::user(request.text())),
            Ok(Err(why)) => return Ok(Err(ToolError::failed(why))),
            Err(ending) => return Ok(Err(ToolError::suspend(ending.detail))),
        };
        opening = Some(Opening { input, state: State::new() });
    }
    let ended = || turn.branch.progress(|turn| turn.ended.clone());
    if let Some(outcome) = ended() {
        return Ok(report(outcome));
    }
    let paused = turn.run(opening).await?;
    Ok(ended().map_or_else(|| Err(ToolError::suspend(paused.detail)), report))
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
fn branch_off<'a>(
    parent: &'a Turn<'a>,
    agent: &'a Definition,
    catalog: Current,
    id: &'a str,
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
        plugins: agent.plugins.clone(),
        guards: parent.guards.iter().chain(&agent.plugins).cloned().collect(),
        limits: Limits {
            witness_lifetime: agent.witness_lifetime,
            calls,
            can_wait: parent.limits.can_wait,
            pause_timeout: agent.pause_timeout.or(parent.limits.pause_timeout),
            out_of_calls: false.into(),
        },
    }
}

/// Settles what a crash left in the latest turn, each call with the tools of its own agent.
pub(crate) async fn recover(root: &Turn<'_>) {
    let log = root.branch.log;
    for call in log.view(call::unsettled) {
        visit(root, &delegations(root, &call), &call, Errand::Recover).await.unwrap_or_default();
    }
}

/// Rehearses a suspended script with the tools of its own agent.
pub(crate) async fn rehearse(root: &Turn<'_>, script: &Call) -> Result<(), String> {
    visit(root, &delegations(root, script), script, Errand::Rehearse).await
}

/// What is to be done for a call outside the loop.
#[derive(Clone, Copy)]
enum Errand {
    Recover,
    Rehearse,
}

/// Returns the delegations that lead to the agent that made `call`, the innermost first.
fn delegations(root: &Turn<'_>, call: &Call) -> Vec<Call> {
    let delegation = |call: &Call| root.branch.log.call(call.branch.as_deref()?);
    std::iter::successors(delegation(call), delegation).collect()
}

/// Follows the delegations of `path`, from its end, to the agent that made `call`.
fn visit<'a>(
    turn: &'a Turn<'a>,
    path: &'a [Call],
    call: &'a Call,
    errand: Errand,
) -> BoxFuture<'a, Result<(), String>> {
    Box::pin(async move {
        let mut dispatcher = Some(turn.dispatcher());
        if let Some((delegation, rest)) = path.split_last() {
            let action = turn.catalog.get(&delegation.call.name).map(|entry| &entry.action);
            if let Some(Action::Delegate(index)) = action
                && let specialist = &turn.agent.specialists[*index]
                && let Ok(catalog) = specialist.tools.catalog().await
            {
                let below = branch_off(turn, specialist, catalog, delegation.id.as_str());
                return visit(&below, rest, call, errand).await;
            }
            dispatcher = None;
        }
        match (errand, dispatcher) {
            (Errand::Recover, dispatcher) => call::recover(turn.branch.log, dispatcher, call).await,
            (Errand::Rehearse, Some(dispatcher)) => call::rehearse(dispatcher, call).await?,
            (Errand::Rehearse, None) => return Err("the script's agent is not available".into()),
        }
        Ok(())
    })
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
