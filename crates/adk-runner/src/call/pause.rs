//! A running tool's wait: for a person, a job or a time. It is logged as an inner call that is
//! never dispatched, so it is listed, decided and withdrawn like any other call that waits.

use std::time::Duration;

use adk_core::{
    EventKind, State, ToolCall, ToolError, ToolResult,
    event::{ApprovalRequest, CallStatus, Decision, Receipt, Wait},
    json::too_deep,
    tool::Pause,
};
use serde_json::{Value, json};

use super::inner::{Caller, result};
use crate::{
    catalog::check_schema,
    gate::{CANNOT_WAIT, LONGEST_WAIT, deadline},
    log::{CallId, JOB, REHEARSAL},
    text::{excerpt, json_size},
};

const CONFIRM: &str = "adk.confirm";
const QUESTION: &str = "adk.question";
const SLEEP: &str = "adk.sleep";

const MAX_TEXT_CHARS: usize = 10_000;
const MAX_SCHEMA_BYTES: usize = 1 << 20;

/// Tells whether a name is one under which a wait is logged, rather than a tool's.
pub(crate) fn is_pause(name: &str) -> bool {
    [CONFIRM, QUESTION, JOB, SLEEP, REHEARSAL].contains(&name)
}

/// Begins the wait `id` of a running tool, or returns how it has ended.
pub(super) fn pause(caller: &Caller<'_>, id: &CallId, pause: &Pause) -> Result<Value, ToolError> {
    let (gate, rehearsal) = (caller.dispatcher.gate, caller.dispatcher.rehearsal);
    let (call, known) = (as_call(caller, id, pause)?, gate.branch.log.call(id.as_str()));
    if known.as_ref().is_some_and(|known| known.call != call) {
        return Err(ToolError::failed("this question differs from the one asked here before"));
    }
    if let Some(known) = &known {
        if let Some(decision) = &known.decision {
            let answer = answer(pause.waits_for, decision);
            if known.is_open() && rehearsal.is_none() {
                close(caller, &call, answer.as_ref().err());
            }
            return answer;
        }
        if let Some(Err(withdrawn)) = result(known) {
            return Err(withdrawn);
        }
    }
    match rehearsal {
        Some(_) if pause.waits_for == Wait::Time => return Ok(Value::Null),
        Some(rehearsal) => {
            let (tool, waits_for) = (&caller.spec.name, pause.waits_for);
            return Err(rehearsal.stop(format!("`{tool}` waits for {waits_for}")));
        }
        None if known.is_none() => {
            gate.branch.push(EventKind::ApprovalRequested(request(caller, call, pause)?));
        }
        None => {}
    }
    caller.lane.hold_all();
    Err(ToolError::suspend(&pause.text))
}

/// Returns the call under which a wait is logged.
pub(super) fn as_call(
    caller: &Caller<'_>,
    id: &CallId,
    pause: &Pause,
) -> Result<ToolCall, ToolError> {
    let (tool, text) = (&caller.spec.name, &pause.text);
    if excerpt(text, MAX_TEXT_CHARS) != *text {
        return Err(ToolError::failed("a question may have at most 10,000 characters"));
    }
    let (name, arguments) = match pause.waits_for {
        Wait::Answer => (QUESTION, json!({"tool": tool, "question": text})),
        Wait::Job => (JOB, json!({"tool": tool, "job": text})),
        Wait::Time => (SLEEP, json!({"tool": tool})),
        _ => (CONFIRM, json!({"tool": tool, "question": text})),
    };
    Ok(ToolCall::new(id.as_str(), name, arguments))
}

/// Checks a new wait, and returns its note.
pub(super) fn request(
    caller: &Caller<'_>,
    call: ToolCall,
    pause: &Pause,
) -> Result<ApprovalRequest, ToolError> {
    let limits = caller.dispatcher.gate.limits;
    if !limits.can_wait {
        return Err(ToolError::failed(CANNOT_WAIT));
    }
    if pause.waits_for == Wait::Time && pause.limit.unwrap_or(Duration::MAX) > LONGEST_WAIT {
        return Err(ToolError::failed("a call may sleep for at most ten years"));
    }
    if let Some(schema) = &pause.schema {
        if too_deep(schema) || json_size(schema) > MAX_SCHEMA_BYTES {
            let why = "a question's schema may have at most 1 MiB, nested at most 100 deep";
            return Err(ToolError::failed(why));
        }
        check_schema(schema).map_err(|why| ToolError::failed(format!("the question {why}")))?;
    }
    let mut request = ApprovalRequest::new(call, &*pause.text);
    (request.waits_for, request.schema) = (pause.waits_for, pause.schema.clone());
    request.deadline_ms = deadline(pause.limit.or(limits.pause_timeout));
    Ok(request)
}

/// Writes the receipt of a wait that is over. The answer itself is in the decision.
pub(super) fn close(caller: &Caller<'_>, call: &ToolCall, error: Option<&ToolError>) {
    let receipt = match error {
        None if call.name == CONFIRM => ToolResult::new(call, "approved".into()),
        None => ToolResult::new(call, "over".into()),
        Some(error) => ToolResult::error(call, error.message()),
    };
    let status = if error.is_some() { CallStatus::Rejected } else { CallStatus::Undispatched };
    caller.dispatcher.receipts().close(Receipt::new(status, receipt), State::new());
}

fn answer(waits_for: Wait, decision: &Decision) -> Result<Value, ToolError> {
    if decision.approved {
        return Ok(decision.answer.clone().unwrap_or_default());
    }
    let why = match (waits_for, decision.expired) {
        (Wait::Job, true) => "The job gave no result before its deadline.",
        (Wait::Job, false) => "A person gave up waiting for the job's result.",
        (Wait::Time, _) => "A person called off this wait.",
        (_, true) => "Nobody answered before the deadline.",
        (Wait::Answer, false) => "A person declined to answer.",
        (_, false) => "A person denied this. Do not try it again.",
    };
    let why = crate::gate::with_reason(why, decision);
    Err(if waits_for == Wait::Job { ToolError::uncertain(why) } else { ToolError::failed(why) })
}
