//! The calls that one running tool makes.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use adk_core::{
    ToolCall, ToolError, ToolOutput, ToolSpec,
    event::{Receipt, Record, Wait},
    file::Files,
    json::digest,
    tool::Pause,
};
use adk_internal::lock;
use serde_json::Value;

use super::{Dispatcher, job, pause};
use crate::{
    gate::{Lane, Valid},
    log::{Call, CallId},
};

pub(super) const MAX_INNER_CALLS: usize = 10_000;

pub(super) const IN_DOUBT: &str = "waits until the uncertain calls are settled or repeated";

/// The call on whose behalf a tool is entered, and what the tool may do in its name.
pub(super) struct Caller<'a> {
    pub(super) dispatcher: &'a Dispatcher<'a>,
    pub(super) id: &'a CallId,
    pub(super) spec: &'a ToolSpec,
    pub(super) resumed: bool,
    pub(super) lane: Lane,
    /// Whether the tool was told to suspend because the run is ending.
    pub(super) paused: AtomicBool,
    /// Whether the tool has read or written its journal, and so can find its place again.
    pub(super) uses_journal: AtomicBool,
    /// The files of the calls that this one is a part of, the outermost first.
    pub(super) outer_files: &'a [Files],
    /// The call's own files, once its tool has a context.
    pub(super) files: OnceLock<Files>,
    /// The records that wait for the receipt.
    pub(super) records: Mutex<Vec<Record>>,
    may_ask: bool,
    keys: Mutex<HashSet<String>>,
}

impl<'a> Caller<'a> {
    /// The tool gets no tools but those that it declared and that the model's step offered.
    pub(super) fn of_call(
        dispatcher: &'a Dispatcher<'a>,
        valid: &'a Valid,
        resumed: bool,
        outer: &Lane,
        outer_files: &'a [Files],
    ) -> Self {
        let spec = &*valid.entry.spec;
        let allowed = dispatcher.gate.branch.progress(|turn| {
            let offered = turn.offered.as_ref().filter(|_| !outer.is_in_workflow);
            let offered = |tool: &&String| offered.is_none_or(|all| all.contains(tool));
            spec.calls.iter().filter(offered).cloned().collect()
        });
        Self {
            resumed,
            outer_files,
            ..Self::new(dispatcher, &valid.id, spec, outer.inside(&valid.entry, allowed))
        }
    }

    /// A read-back has the call's context, but may call no tools and ask no one.
    pub(super) fn of_read_back(
        dispatcher: &'a Dispatcher<'a>,
        id: &'a CallId,
        spec: &'a ToolSpec,
    ) -> Self {
        let lane = Lane::new(Some(Vec::new()));
        Self { resumed: true, may_ask: false, ..Self::new(dispatcher, id, spec, lane) }
    }

    fn new(dispatcher: &'a Dispatcher<'a>, id: &'a CallId, spec: &'a ToolSpec, lane: Lane) -> Self {
        let (paused, uses_journal, keys) = Default::default();
        Self {
            dispatcher,
            id,
            spec,
            resumed: false,
            lane,
            paused,
            uses_journal,
            outer_files: &[],
            files: OnceLock::new(),
            records: Mutex::default(),
            may_ask: true,
            keys,
        }
    }

    pub(super) async fn call(
        &self,
        key: String,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, ToolError> {
        let (log, id) = (self.dispatcher.gate.branch.log, self.claim(key)?);
        let call = ToolCall::new(id.as_str(), tool, &arguments);
        let differs = |known: &str| known != digest(tool, &arguments);
        if log.view(|view| {
            view.ledger.get(&call.id).and_then(Call::signature_as_made).is_some_and(differs)
        }) {
            return Err(ToolError::failed("this call differs from the one made here before"));
        }
        let files: Vec<_> = self.outer_files.iter().chain(self.files.get()).cloned().collect();
        if let Some(rehearsal) = self.dispatcher.rehearsal.filter(|_| !log.is_closed(&call.id)) {
            let call = log.view(|view| view.ledger.as_edited(&call.id)).unwrap_or(call);
            return rehearsal.call(self, id, &call, &files).await;
        }
        // Whether a call that was cut off by the store had its effect is for recovery to say.
        self.dispatcher.pass(id.clone(), call, &self.lane, &files).await?;

        // A script that a workflow runs would give up half way, and the workflow would go on.
        let gate = &self.dispatcher.gate;
        let waits_out_doubts = gate.is_in_workflow(&self.lane) && !self.lane.is_steps;
        let (result, is_in_doubt) = log.view(|view| {
            let is_in_doubt = view.awaits_settlement();
            let is_own = |it: &Arc<Receipt>| it.uncertain && it.result.call == id.as_str();
            let is_put_off = waits_out_doubts && is_in_doubt && view.doubts.iter().any(is_own);
            (view.ledger.get(id.as_str()).filter(|_| !is_put_off).and_then(result), is_in_doubt)
        });
        result.unwrap_or_else(|| match gate.interrupts.ending_or_setback() {
            Some(ending) => {
                self.paused.store(true, Relaxed);
                Err(ToolError::suspend(ending.detail))
            }
            None if is_in_doubt => Err(ToolError::suspend(format!("`{tool}` {IN_DOUBT}"))),
            None => Err(ToolError::suspend(format!("`{tool}` waits for approval"))),
        })
    }

    /// Lets the call with this key, which has stayed open, be made once more.
    pub(super) fn release(&self, key: &str) {
        lock(&self.keys).remove(key);
    }

    pub(super) fn pause(&self, key: String, pause: &Pause) -> Result<Value, ToolError> {
        // A job has claimed its key when it was opened.
        let is_job = pause.waits_for == Wait::Job;
        let id = if is_job { self.inner_id(&key)? } else { self.claim_for_pause(key)? };
        pause::pause(self, &id, pause)
    }

    pub(super) async fn open_job(
        &self,
        key: String,
        pause: &Pause,
    ) -> Result<Option<String>, ToolError> {
        job::open(self, &self.claim_for_pause(key)?, pause).await
    }

    pub(super) async fn job_started(
        &self,
        key: &str,
        start: Result<(), ToolError>,
    ) -> Result<(), ToolError> {
        job::started(self, &self.inner_id(key)?, start).await
    }

    fn claim_for_pause(&self, key: String) -> Result<CallId, ToolError> {
        if !self.may_ask {
            return Err(ToolError::failed("a read-back cannot ask a person"));
        }
        self.claim(key)
    }

    pub(super) fn inner_id(&self, key: &str) -> Result<CallId, ToolError> {
        self.id.inner(key).ok_or_else(|| {
            ToolError::failed("an inner call's key must be 1 to 32 letters, digits, _ or -")
        })
    }

    /// Returns the id of the inner call with this key, which no other may then have.
    fn claim(&self, key: String) -> Result<CallId, ToolError> {
        let id = self.inner_id(&key)?;
        let mut keys = lock(&self.keys);
        if keys.len() >= MAX_INNER_CALLS {
            Err(ToolError::failed(format!("one call may make at most {MAX_INNER_CALLS} others")))
        } else if !keys.insert(key) {
            Err(ToolError::failed("each inner call needs a key of its own"))
        } else {
            Ok(id)
        }
    }
}

/// Returns what the caller is told of a closed call.
pub(super) fn result(call: &Call) -> Option<Result<ToolOutput, ToolError>> {
    let receipt = call.receipt()?;
    Some(match call.settlement().map(|settlement| settlement.happened) {
        Some(false) => Err(ToolError::failed("the call did not take effect")),
        // The effect is confirmed, but its result was lost.
        Some(true) if receipt.result.is_error => Ok(ToolOutput::new(Value::Null)),
        _ => result_as_closed(receipt),
    })
}

/// Returns what a receipt says, whatever has become known since.
pub(super) fn result_as_closed(receipt: &Receipt) -> Result<ToolOutput, ToolError> {
    let result = &receipt.result;
    if !result.is_error {
        let mut output = ToolOutput::new(result.content.clone());
        output.images.clone_from(&result.images);
        output.files.clone_from(&result.files);
        return Ok(output);
    }
    let message = result.content["error"].as_str().map_or(result.text(), Into::into);
    Err(if receipt.in_doubt() {
        ToolError::uncertain(format!("{message} It may or may not have taken effect."))
    } else if receipt.partial {
        ToolError::partial(message)
    } else {
        ToolError::failed(message)
    })
}
