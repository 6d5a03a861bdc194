//! Checks and logs what ends a wait: a decision, a standing approval, or the clock.

use adk_core::{
    EventKind,
    event::{Allowance, ApprovalRequest, Coverage, Decision, Wait},
    json::too_deep,
    store::Signal,
    tool::wire_name,
};
use adk_internal::now_ms;
use serde_json::Value;

use super::rules::NEEDS_APPROVAL;
use crate::{
    catalog::check_value,
    log::{Call, CallId, Log, REHEARSAL, View, listed_signatures},
    text::json_size,
};

const MAX_VALUE_BYTES: usize = 8 << 20;
const MAX_REASON_CHARS: usize = 10_000;
const MAX_NAME_BYTES: usize = 256;
const MAX_ALLOWANCES: usize = 1_000;

/// Says why a decision or a standing approval cannot be taken, if so.
pub(crate) fn check(view: &View, signal: &Signal) -> Result<(), String> {
    match signal {
        Signal::Decide(decision) => {
            let call = &decision.call;
            let request = view.all_waiting().find(|request| request.call.id == *call);
            let request = request.ok_or_else(|| format!("call {call:?} is not waiting"))?;
            check_name(decision.by.as_deref())?;
            check_decision(request, decision).map_err(|why| format!("call {call:?} {why}"))
        }
        Signal::Allow(allowance) => check_allowance(view, allowance),
        _ => Ok(()),
    }
}

/// Logs a decision or a standing approval that has passed [`check`].
pub(crate) fn take(log: &Log, signal: Signal) {
    match signal {
        Signal::Decide(decision) => decide(log, decision),
        Signal::Allow(allowance) => allow(log, allowance),
        _ => {}
    }
}

/// Ends each wait whose time has come.
pub(crate) fn expire(log: &Log) {
    let now = now_ms();
    let is_due = |request: &&ApprovalRequest| request.deadline_ms.is_some_and(|at| at <= now);
    let expiry = |request: &ApprovalRequest| {
        let mut decision = Decision::new(&*request.call.id, request.waits_for == Wait::Time);
        decision.expired = true;
        decision
    };
    let due: Vec<_> = log.view(|view| view.all_waiting().filter(is_due).map(expiry).collect());
    for decision in due {
        log.push(None, EventKind::Decided(decision));
    }
}

/// Tells whether a call waits for an approval that can still be given.
pub(crate) fn can_be_approved(request: &ApprovalRequest) -> bool {
    request.waits_for == Wait::Approval && !is_too_late(request)
}

/// Tells whether a standing approval answers a request that was made before it. The calls of kept
/// turns are not covered: whoever gives it is looking at the latest turn.
pub(crate) fn covers(view: &View, allowance: &Allowance, request: &ApprovalRequest) -> bool {
    allowance.covers != Coverage::Nothing
        && view.ledger.get(&request.call.id).is_some()
        && can_be_approved(request)
        && request.reason == NEEDS_APPROVAL
        && request.repeats.is_none()
        && wire_name(&request.call.name) == wire_name(&allowance.tool)
}

/// A job's result is a fact, so it is taken until its expiry is logged. A person's word is not.
fn is_too_late(request: &ApprovalRequest) -> bool {
    matches!(request.waits_for, Wait::Approval | Wait::Answer)
        && request.deadline_ms.is_some_and(|at| at <= now_ms())
}

fn check_decision(request: &ApprovalRequest, decision: &Decision) -> Result<(), String> {
    let Decision { approved, reason, arguments, answer, .. } = decision;
    let waits_for = request.waits_for;
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
        return Err("was given a reason of over 10,000 characters".into());
    }
    if !approved {
        return match arguments.is_some() || answer.is_some() {
            true => Err("is denied, so it takes no arguments and no answer".into()),
            false => Ok(()),
        };
    }
    if is_too_late(request) {
        return Err("is past its deadline; resume without it, and the model is told".into());
    }
    match (waits_for, arguments, answer) {
        (Wait::Approval | Wait::Time, None, None) => Ok(()),
        (Wait::Approval, Some(_), None) if request.schema.is_none() => {
            Err("has no arguments that can be edited; approve or deny it as it is".into())
        }
        (Wait::Approval, Some(arguments), None) if !arguments.is_object() => {
            Err("takes a JSON object as its arguments".into())
        }
        (Wait::Approval, Some(arguments), None) => check_data(request, arguments, "the arguments"),
        (Wait::Answer | Wait::Job, None, Some(answer)) => check_data(request, answer, "the answer"),
        (Wait::Answer | Wait::Job, ..) => {
            Err(format!("waits for {waits_for}, not for approval; answer or deny it"))
        }
        _ => Err(format!("waits for {waits_for}, and takes no answer; approve or deny it")),
    }
}

fn check_data(request: &ApprovalRequest, value: &Value, what: &str) -> Result<(), String> {
    check_size(value, what)?;
    let checked = request.schema.as_ref().map_or(Ok(()), |schema| check_value(schema, value, what));
    let wants_text = request.schema.as_ref().is_some_and(|schema| schema["type"] == "string");
    let advice = if wants_text && !value.is_string() { "; put text in double quotes" } else { "" };
    checked.map_err(|why| format!("still waits, because its schema refuses {what}. {why}{advice}"))
}

pub(crate) fn check_size(value: &Value, what: &str) -> Result<(), String> {
    match too_deep(value) || json_size(value) > MAX_VALUE_BYTES {
        true => Err(format!("takes {what} only up to 8 MiB, nested at most 100 deep")),
        false => Ok(()),
    }
}

fn check_allowance(view: &View, allowance: &Allowance) -> Result<(), String> {
    check_name(allowance.by.as_deref())?;
    let tool = &allowance.tool;
    let mut allowed: Vec<_> = view.allowances.tools().collect();
    allowed.sort_unstable();
    match (allowance.covers, view.allowances.of(tool)) {
        (Coverage::Nothing, None) if allowed.is_empty() => {
            Err(format!("{tool:?} has no standing approval, and no other tool has"))
        }
        (Coverage::Nothing, None) => {
            Err(format!("{tool:?} has no standing approval; these have: {allowed:?}"))
        }
        (_, None) if allowed.len() >= MAX_ALLOWANCES => {
            Err("a session may have at most 1,000 standing approvals; withdraw one".into())
        }
        _ => Ok(()),
    }
}

fn check_name(name: Option<&str>) -> Result<(), String> {
    let is_bad =
        |name: &str| !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control);
    match name.is_some_and(is_bad) {
        true => Err("whoever decides needs a name of 1 to 256 bytes, on one line".into()),
        false => Ok(()),
    }
}

fn decide(log: &Log, mut decision: Decision) {
    let id = &decision.call;
    let request = log.view(|view| view.all_waiting().find(|it| it.call.id == *id).cloned());
    // An earlier part of the same answer may have decided it.
    let Some(ApprovalRequest { call, .. }) = request else { return };
    decision.expired = false;
    log.push(None, EventKind::Decided(decision.clone()));
    if call.name == REHEARSAL {
        for listed in log.view(|view| waiting_in_the_list(view, &call)) {
            decision.call = listed;
            log.push(None, EventKind::Decided(decision.clone()));
        }
    }
}

/// Returns the calls that waited before a rehearsal and are in its list. Its decision is theirs.
fn waiting_in_the_list(view: &View, rehearsal: &adk_core::ToolCall) -> Vec<String> {
    let Some(ledger) = view.ledger_of(&rehearsal.id) else { return Vec::new() };
    let (id, listed) = (CallId::stored(&rehearsal.id), listed_signatures(rehearsal));
    let is_listed = |request: &&ApprovalRequest| {
        let signature = ledger.get(&request.call.id).and_then(Call::signature);
        can_be_approved(request)
            && request.repeats.is_none()
            && signature.is_some_and(|signature| listed.contains_key(signature))
    };
    ledger.waiting(id.caller()).filter(is_listed).map(|it| it.call.id.clone()).collect()
}

fn allow(log: &Log, allowance: Allowance) {
    let approval = |request: &ApprovalRequest| {
        let mut decision = Decision::new(&*request.call.id, true);
        decision.by.clone_from(&allowance.by);
        decision
    };
    let approvals: Vec<_> = log.view(|view| {
        view.all_waiting().filter(|it| covers(view, &allowance, it)).map(approval).collect()
    });
    log.push(None, EventKind::Allowed(allowance));
    for decision in approvals {
        log.push(None, EventKind::Decided(decision));
    }
}
