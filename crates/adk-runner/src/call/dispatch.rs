//! Runs an admitted call until it comes back or pauses.

use std::sync::atomic::Ordering::Relaxed;

use adk_core::{
    Effect, EventKind, State, StoreError, ToolCall, ToolError,
    event::{ApprovalRequest, Suspension},
    file::Files,
    json::too_deep,
    tool::ToolErrorKind,
};
use tracing::{Instrument, Span};

use super::{
    Dispatcher,
    finish::{Return, finish},
    inner::Caller,
    rehearsal,
    supervisor::{Cut, supervise},
    workflow,
};
use crate::{
    catalog::Action,
    gate::{Admitted, CANNOT_WAIT, Gate, Lane, Valid, deadline},
    log::{Call, View},
    spans,
};

const MAY_REDO: &str = "it was cancelled part way, and going on may repeat what it had done itself";

pub(super) async fn dispatch(
    dispatcher: &Dispatcher<'_>,
    admitted: Admitted<'_>,
    lane: &Lane,
    outer_files: &[Files],
) -> Result<(), StoreError> {
    let (gate, valid) = (&dispatcher.gate, admitted.valid());
    let (spec, span) = (&valid.entry.spec, spans::tool(&valid.call));
    let steps = match workflow::steps_of(valid, gate.interrupts).await {
        Ok(steps) => steps,
        Err(_) => {
            suspend(gate, &valid.call, None, State::new());
            return Ok(());
        }
    };
    let inner = dispatcher.with_steps(steps.as_deref());
    let caller = Caller::of_call(&inner, valid, admitted.is_resumed(), lane, outer_files);
    if admitted.is_resumed() {
        rehearsal::close_lists(dispatcher.receipts(), &valid.id);
    }
    let entered_at = gate.branch.log.view(|view| view.seq);
    let (returned, state) = perform(&caller, valid).instrument(span.clone()).await?;
    trace(span, &returned);
    if dispatcher.rehearsal.is_some() {
        finish(dispatcher, valid, returned, State::new(), Some(&caller)).await;
        return Ok(());
    }

    let is_mutating = spec.effect == Effect::Mutating;
    let ending = gate.interrupts.ending_or_setback().is_some();
    match returned {
        Ok(Err(pause)) if pause.kind() == ToolErrorKind::Suspended => {
            if ending {
                // Such a tool may not expect to be entered again, and would redo its own part.
                let lost = caller.paused.load(Relaxed) && !caller.uses_journal.load(Relaxed);
                suspend(gate, &valid.call, (is_mutating && lost).then_some(MAY_REDO), state);
            } else if gate.limits.can_wait {
                // Its question may have been answered while it was still on its way out.
                let asked = gate.branch.log.view(|view| {
                    view.ledger.waiting(Some(&valid.call.id)).next().is_some()
                        || view.ledger.decided_at > entered_at
                        || is_held_by_a_doubt(view, valid, entered_at)
                });
                suspend(gate, &valid.call, (!asked).then_some(pause.message()), state);
            } else {
                finish(dispatcher, valid, Ok(Err(ToolError::failed(CANNOT_WAIT))), state, None)
                    .await;
            }
        }
        // The tool went on without calls that were only put off, so its result would lose them.
        Ok(_) if caller.paused.load(Relaxed) && !is_mutating => {
            suspend(gate, &valid.call, None, state);
        }
        // Its server may have been stopped along with us. A workflow would keep that error for good.
        Ok(Err(_))
            if valid.is_in_workflow
                && spec.effect == Effect::ReadOnly
                && gate.interrupts.ending().is_some() => {}
        // The call is left as a kill would leave it, since the next run can do better than doubt.
        Err(Cut::Stopped) if !is_mutating || spec.read_back => {}
        returned => finish(dispatcher, valid, returned, state, Some(&caller)).await,
    }
    Ok(())
}

/// Tells whether a workflow, a part of one or its caller was suspended for an uncertain call. It needs
/// no approval: to settle that call is enough.
fn is_held_by_a_doubt(view: &View, valid: &Valid, entered_at: u64) -> bool {
    let has_a_workflow = valid.is_in_workflow
        || valid.entry.steps.is_some()
        || view.ledger.under(Some(&valid.call.id)).any(Call::is_suspended);
    has_a_workflow && (view.awaits_settlement() || view.ledger.settled_at > entered_at)
}

pub(super) async fn perform(
    caller: &Caller<'_>,
    valid: &Valid,
) -> Result<(Return, State), StoreError> {
    let Action::Tool(tool) = &valid.entry.action else {
        let returned = caller.dispatcher.turn.perform(valid, &caller.lane.tool_lock).await?;
        return Ok((Ok(returned), State::new()));
    };
    let arguments = valid.arguments.clone();
    if valid.entry.steps.is_some() {
        return Ok(Box::pin(workflow::run(caller, tool.clone(), arguments)).await);
    }
    let tool = caller.dispatcher.tool(tool);
    Ok(supervise(caller, |context| async move { tool.call(arguments, context).await }).await)
}

/// Logs the pause of a call. With a `question`, it goes on only once a person has approved.
fn suspend(gate: &Gate<'_>, call: &ToolCall, question: Option<&str>, mut state: State) {
    let branch = gate.branch;
    if let Some(question) = question {
        let mut request = ApprovalRequest::new(call.clone(), question);
        request.deadline_ms = deadline(gate.limits.pause_timeout);
        branch.push(EventKind::ApprovalRequested(request));
    }
    state.retain(|_, value| !too_deep(value));
    branch.log.push_with(branch.id, EventKind::Suspended(Suspension::new(&*call.id)), state);
}

fn trace(span: Span, returned: &Return) {
    match returned {
        Ok(result) => spans::tool_ended(&span, result),
        Err(Cut::Timeout(_)) => spans::fail(&span, "timeout"),
        Err(_) => spans::fail(&span, "interrupted"),
    }
}
