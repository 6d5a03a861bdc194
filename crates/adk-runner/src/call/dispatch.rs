//! Runs an admitted call until it comes back or pauses.

use adk_core::{
    EventKind, State, StoreError, ToolCall, ToolError,
    event::{ApprovalRequest, Suspension},
    internal::too_deep,
    tool::ToolErrorKind,
};
use tracing::{Instrument, Span};

use super::{
    Dispatcher,
    finish::{Return, finish},
    inner::Caller,
    supervisor::{Cut, supervise},
};
use crate::{
    catalog::Action,
    gate::{Admitted, CANNOT_WAIT},
    log::Branch,
    spans,
};

pub(super) async fn dispatch(
    dispatcher: &Dispatcher<'_>,
    admitted: Admitted<'_>,
) -> Result<(), StoreError> {
    let (gate, valid) = (&dispatcher.gate, admitted.valid());
    let span = spans::tool(&valid.call);
    let (returned, state) = perform(dispatcher, &admitted).instrument(span.clone()).await?;
    trace(span, &returned);
    match returned {
        Ok(Err(pause)) if pause.kind() == ToolErrorKind::Suspended => {
            if gate.limits.can_wait {
                suspend(gate.branch, &valid.call, pause.message(), state);
            } else {
                finish(dispatcher, valid, Ok(Err(ToolError::failed(CANNOT_WAIT))), state).await;
            }
        }
        returned => finish(dispatcher, valid, returned, state).await,
    }
    Ok(())
}

async fn perform(
    dispatcher: &Dispatcher<'_>,
    admitted: &Admitted<'_>,
) -> Result<(Return, State), StoreError> {
    let valid = admitted.valid();
    let Action::Tool(tool) = &valid.entry.action else {
        return Ok((Ok(dispatcher.turn.perform(valid).await?), State::new()));
    };
    let (tool, arguments) = (dispatcher.tool(tool), valid.arguments.clone());
    let work = |context| async move { tool.call(arguments, context).await };
    Ok(supervise(&Caller::of_call(dispatcher, valid, admitted.is_resumed()), work).await)
}

fn suspend(branch: Branch<'_>, call: &ToolCall, question: &str, mut state: State) {
    if branch.log.view(|view| view.ledger.waiting(Some(&call.id)).next().is_none()) {
        branch.push(EventKind::ApprovalRequested(ApprovalRequest::new(call.clone(), question)));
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
