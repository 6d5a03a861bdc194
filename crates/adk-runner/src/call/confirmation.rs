//! A running tool's question to a person. It is logged as an inner call that is never dispatched,
//! so it is listed, decided and withdrawn like any other call that waits.

use adk_core::{
    EventKind, State, ToolCall, ToolError, ToolResult,
    event::{ApprovalRequest, CallStatus, Receipt},
};
use serde_json::json;

use super::inner::Caller;
use crate::{
    gate::CANNOT_WAIT,
    log::{Approval, CallId},
    text::excerpt,
};

/// The name under which a question is logged.
pub(crate) const CONFIRM: &str = "adk.confirm";

const MAX_QUESTION_CHARS: usize = 10_000;

/// Asks, or returns the answer to, the question `id` of a running tool.
pub(super) fn confirm(caller: &Caller<'_>, id: &CallId, question: &str) -> Result<(), ToolError> {
    let (gate, receipts, lane) =
        (caller.dispatcher.gate, caller.dispatcher.receipts(), &caller.lane);
    if excerpt(question, MAX_QUESTION_CHARS) != question {
        return Err(ToolError::failed("a question may have at most 10,000 characters"));
    }
    let call = ToolCall::new(
        id.as_str(),
        CONFIRM,
        json!({"tool": caller.spec.name, "question": question}),
    );
    let Some(known) = gate.branch.log.call(&call.id) else {
        if !gate.limits.can_wait {
            return Err(ToolError::failed(CANNOT_WAIT));
        }
        let request = ApprovalRequest::new(call, question);
        gate.branch.push(EventKind::ApprovalRequested(request));
        lane.hold();
        return Err(ToolError::suspend(question));
    };
    let denied = "A person denied this. Do not try it again.";
    let (receipt, answer) = match known.approval {
        _ if known.call != call => {
            return Err(ToolError::failed("this question differs from the one asked here before"));
        }
        Approval::Approved => (
            Receipt::new(CallStatus::Undispatched, ToolResult::new(&call, "approved".into())),
            Ok(()),
        ),
        Approval::Denied => (
            receipts.unfinished(&call, CallStatus::Rejected, denied),
            Err(ToolError::failed(denied)),
        ),
        _ => {
            lane.hold();
            return Err(ToolError::suspend(question));
        }
    };
    if known.is_open() {
        receipts.close(receipt, State::new());
    }
    answer
}
