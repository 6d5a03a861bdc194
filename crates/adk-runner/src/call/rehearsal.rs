//! Runs the rest of a waiting script to see which effects it would have, and has none of them.
//!
//! The script is entered as it would be after an approval. Calls that have receipts are answered
//! from the log, reads run, and every other call is listed and given a made-up result. The list
//! then waits as one more request, whose approval covers exactly those calls.

use std::sync::Mutex;

use adk_core::{
    Effect, EventKind, State, ToolCall, ToolError, ToolOutput, ToolResult, ToolSpec,
    event::{ApprovalRequest, CallStatus, Receipt},
    file::Files,
};
use adk_internal::lock;
use serde_json::{Value, json};

use super::{
    Dispatcher, Receipts,
    dispatch::perform,
    finish::Return,
    inner::{Caller, result},
    workflow,
};
use crate::{
    catalog::Action,
    gate::{Forecast, Gate, Lane, Limits, Valid},
    log::{Approval, Call, CallId, REHEARSAL, View},
    text::{excerpt, json_size},
};

const MAX_CALLS: usize = 1_000;
const MAX_BYTES: usize = 8 << 20;

pub(crate) struct Rehearsal {
    script: CallId,
    /// The position at which it began, which sets its reads apart from those of another.
    seq: u64,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    calls: Vec<Value>,
    bytes: usize,
    reads: usize,
    stopped: Option<String>,
}

/// Rehearses a suspended call, and logs the list. It fails if the call's tool cannot be rehearsed.
pub(crate) async fn rehearse(dispatcher: Dispatcher<'_>, script: &Call) -> Result<(), String> {
    let (branch, lane) = (dispatcher.gate.branch, Lane::new(None));
    let valid = dispatcher.gate.validate(script.id.clone(), &script.call, &lane)?;
    if !can_rehearse(&valid.entry.spec) {
        let tool = &script.call.name;
        return Err(format!("`{tool}` can have effects of its own, so it cannot be rehearsed"));
    }
    let seq = branch.log.view(|view| view.seq);
    let rehearsal = Rehearsal { script: script.id.clone(), seq, found: Mutex::default() };
    let witness_lifetime = dispatcher.gate.limits.witness_lifetime;
    let limits = Limits { witness_lifetime, ..Limits::default() };
    let gate = Gate { limits: &limits, ..dispatcher.gate };
    let rehearsing = Dispatcher { gate, rehearsal: Some(&rehearsal), ..dispatcher };
    let failure = match enter(&rehearsing, &valid, &lane, &[]).await {
        Ok(Ok(_)) => None,
        Ok(Err(error)) => Some(error.message().to_owned()),
        Err(cut) => Some(cut.to_string()),
    };

    let Found { calls, stopped, .. } = std::mem::take(&mut *lock(&rehearsal.found));
    let stopped = stopped.or(failure).map(|why| excerpt(&why, 2_000).into_owned());
    let reason = match (calls.len(), &stopped) {
        (1, None) => "the script would make this call, and no more".into(),
        (count, None) => format!("the script would make these {count} calls, and no more"),
        (count, Some(why)) => {
            format!("the rehearsal had to stop after call {count} of this list: {why}")
        }
    };
    close_lists(dispatcher.receipts(), &script.id);
    let list = json!({"tool": script.call.name, "calls": calls, "stopped": stopped});
    let call = ToolCall::new(script.id.second_look(seq).as_str(), REHEARSAL, list);
    branch.push(EventKind::ApprovalRequested(ApprovalRequest::new(call, reason)));
    Ok(())
}

/// Closes the lists of a script's rehearsals. One that was not approved is out of date.
pub(super) fn close_lists(receipts: Receipts<'_>, script: &CallId) {
    let is_list = |call: &&Call| call.is_open() && call.call.name == REHEARSAL;
    let open = |view: &View| -> Vec<Call> {
        view.ledger.under(Some(script.as_str())).filter(is_list).cloned().collect()
    };
    for list in receipts.0.log.view(open) {
        let verdict = if list.approval == Approval::Approved { "approved" } else { "not approved" };
        let result = ToolResult::new(&list.call, verdict.into());
        receipts.close(Receipt::new(CallStatus::Undispatched, result), State::new());
    }
}

fn can_rehearse(spec: &ToolSpec) -> bool {
    spec.rehearses || spec.effect == Effect::ReadOnly
}

/// Enters a tool that makes inner calls. Nothing of this is logged but its reads.
async fn enter(dispatcher: &Dispatcher<'_>, valid: &Valid, lane: &Lane, files: &[Files]) -> Return {
    if !matches!(valid.entry.action, Action::Tool(_)) {
        return Ok(Err(ToolError::failed(format!("`{}` is an agent", valid.call.name))));
    }
    let steps = match workflow::steps_of(valid, dispatcher.gate.interrupts).await {
        Ok(steps) => steps,
        Err(why) => return Ok(Err(ToolError::failed(why))),
    };
    let known = dispatcher.gate.branch.log.call(&valid.call.id);
    let resumed = known.is_some_and(|known| known.started.is_some());
    let inner = dispatcher.with_steps(steps.as_deref());
    let caller = Caller::of_call(&inner, valid, resumed, lane, files);
    perform(&caller, valid).await.map_or_else(|error| Ok(Err(error.into())), |done| done.0)
}

impl Rehearsal {
    /// Ends the rehearsal here, and returns the error that makes the script give up.
    pub(super) fn stop(&self, why: String) -> ToolError {
        ToolError::suspend(lock(&self.found).stopped.get_or_insert(why))
    }

    /// Answers an inner call that has no receipt.
    pub(super) async fn call(
        &self,
        caller: &Caller<'_>,
        id: CallId,
        call: &ToolCall,
        files: &[Files],
    ) -> Result<ToolOutput, ToolError> {
        let (dispatcher, tool) = (caller.dispatcher, &call.name);
        let (gate, log) = (&dispatcher.gate, dispatcher.gate.branch.log);
        if let Some(ending) = gate.interrupts.ending() {
            return Err(self.stop(ending.detail));
        }
        self.goes_on()?;
        let valid = gate.validate(id, call, &caller.lane).map_err(ToolError::failed)?;
        if !matches!(valid.entry.action, Action::Tool(_)) {
            return Err(
                self.stop(format!("it hands work to `{tool}`, whose model decides the rest"))
            );
        }
        let spec = &valid.entry.spec;
        let forecast = gate.forecast(&valid, &caller.lane).await.map_err(ToolError::failed)?;
        let is_read = spec.effect == Effect::ReadOnly && forecast != Forecast::Asks;
        if !is_read && forecast != Forecast::GoesOn {
            self.list(&valid)?;
        }
        if !spec.calls.is_empty() || valid.entry.only_directs() || forecast == Forecast::GoesOn {
            if !can_rehearse(spec) || forecast == Forecast::Asks {
                return Err(self.stop(format!("it is not known which calls `{tool}` would make")));
            }
            let returned = Box::pin(enter(dispatcher, &valid, &caller.lane, files)).await;
            return returned.unwrap_or_else(|cut| Err(ToolError::failed(cut)));
        }
        if !is_read {
            return Ok(ToolOutput::new(log.view(|view| made_up_result(view, &valid.call.name))));
        }
        let id = self.next_read();
        let read = ToolCall::new(id.as_str(), &*valid.call.name, &valid.call.arguments);
        dispatcher.pass(id.clone(), read, &caller.lane, files).await?;
        self.goes_on()?;
        let read = log.view(|view| result(view.ledger.get(id.as_str())?));
        read.unwrap_or_else(|| Err(self.stop(format!("`{tool}` did not finish"))))
    }

    fn goes_on(&self) -> Result<(), ToolError> {
        lock(&self.found).stopped.as_ref().map_or(Ok(()), |why| Err(ToolError::suspend(why)))
    }

    fn list(&self, valid: &Valid) -> Result<(), ToolError> {
        let mut found = lock(&self.found);
        found.bytes += json_size(&valid.arguments);
        if found.calls.len() >= MAX_CALLS || found.bytes > MAX_BYTES {
            drop(found);
            return Err(self.stop("one list holds at most 1,000 calls and 8 MiB".into()));
        }
        found.calls.push(json!({"tool": valid.call.name, "arguments": valid.arguments}));
        Ok(())
    }

    fn next_read(&self) -> CallId {
        let mut found = lock(&self.found);
        found.reads += 1;
        self.script.rehearsed(self.seq, found.reads)
    }
}

/// The tool's latest real result in this turn has the shape that the script expects.
fn made_up_result(view: &View, tool: &str) -> Value {
    let latest = view.ledger.under(None).rfind(|call| call.call.name == tool && call.succeeded());
    latest.and_then(result).and_then(Result::ok).map_or(Value::Null, |output| output.content)
}
