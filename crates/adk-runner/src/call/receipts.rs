//! Closes calls. Whatever closes one, the model is told how far it got.

use std::collections::BTreeMap;

use adk_core::{
    EventKind, State, ToolCall, ToolResult,
    event::{CallStatus, Receipt},
    json::too_deep,
};
use serde_json::{Value, json};

use super::files;
use crate::{
    gate::{Refusal, Valid},
    log::{Branch, Call, View, is_unsettled},
    text::{annotate, excerpt},
};

/// The inner calls that a result lists one by one. Those in doubt come first.
const LISTED_CALLS: usize = 50;

/// What the model is shown of the arguments that a person wrote.
const EDITED_CHARS: usize = 4_000;

const NARROWED: &str = "An earlier call of this run is uncertain or failed for good, so no new effect \
                        is allowed. Use read-only tools if they help, and then tell the user what \
                        is known.";

/// Writes the receipts of a branch's calls, and of those inside them.
#[derive(Clone, Copy)]
pub(crate) struct Receipts<'a>(pub(crate) Branch<'a>);

impl Receipts<'_> {
    /// Logs a call's receipt, after closing whatever is still open inside the call.
    pub(super) fn close(&self, receipt: Receipt, state: State) {
        self.close_with_files(receipt, state, Vec::new());
    }

    /// Closes a call, and commits with it the new files of its result and the removal of others.
    pub(super) fn close_with_files(
        &self,
        mut receipt: Receipt,
        state: State,
        removed: Vec<String>,
    ) {
        let id = receipt.result.call.clone();
        self.close_under(Some(&id), "the call that it was part of had ended");
        let known = self.0.log.call(&id);
        if let Some(started) = known.as_ref().and_then(|call| call.started.as_ref()) {
            receipt.signature = Some(started.signature.clone());
            receipt.retry_of.clone_from(&started.retry_of);
            receipt.arguments =
                is_unsettled(&receipt).then(|| excerpt(&started.call.arguments, 200).into());
        }
        if let Some(edited) = known.as_ref().filter(|call| call.edited_from.is_some()) {
            receipt.edited_from.clone_from(&edited.edited_from);
            // A tool that made the call needs the result in its usual shape.
            if edited.id.caller().is_none() {
                let arguments = excerpt(&edited.call.arguments, EDITED_CHARS);
                let notice = format!("A person changed this call's arguments to {arguments}");
                annotate(&mut receipt.result.content, "edited", notice);
            }
        }
        if let Some(calls) = self.0.log.view(|view| inner_effects(view, &receipt)) {
            annotate(&mut receipt.result.content, "inner_calls", calls);
        }
        let first = receipt.retry_of.as_ref().and_then(|first| self.0.log.call(first));
        let repeats_a_success = first.is_some_and(|first| first.succeeded()) && !receipt.in_doubt();
        if receipt.uncertain {
            let notice = "This call was started, and it is not known whether it took effect. Do \
                          not assume either. Check with a read-only tool, or tell the user.";
            annotate(&mut receipt.result.content, "uncertain", notice);
        } else if receipt.partial {
            let notice = "The tool may have acted before it failed. A corrected call will run, but \
                          the same call again waits for a person.";
            annotate(&mut receipt.result.content, "partial", notice);
        } else if repeats_a_success && known.as_ref().is_some_and(|c| c.id.caller().is_none()) {
            let notice = "This was sent as a retry of an identical call that did take effect, so \
                          it may have changed nothing.";
            annotate(&mut receipt.result.content, "replayed", notice);
        } else if receipt.verified == Some(false) {
            let notice = "The tool reported success, but a check could not find the effect.";
            annotate(&mut receipt.result.content, "unverified", notice);
        }
        if too_deep(&receipt.result.content) {
            receipt.result.content = receipt.result.content.to_string().into();
        }
        let branch = known.as_ref().map_or(self.0.id, |call| call.branch.as_deref());
        let changes = files::commit(self.0.log, &mut receipt.result, removed);
        self.0.log.view(|view| files::add_inner(view, &mut receipt.result, &changes.removed));
        self.0.log.push_with(branch, EventKind::Receipt(receipt), state);
        self.0.log.push_files(branch, changes);
    }

    /// Closes the open calls that are part of the call `root`, or else all of them.
    pub(crate) fn close_under(&self, root: Option<&str>, why: &str) {
        let next =
            |view: &View| Some(view.ledger.under(root).find(|call| call.is_open())?.call.clone());
        while let Some(call) = self.0.log.view(next) {
            self.give_up(&call, why);
        }
    }

    /// Closes an open call that will not go on.
    pub(crate) fn give_up(&self, call: &ToolCall, why: &str) {
        self.close(self.skipped(call, why), State::new());
    }

    /// Closes a call that the gate did not admit.
    pub(super) fn refuse(&self, valid: &Valid, refusal: Refusal) {
        let mut receipt = match refusal {
            Refusal::Reject(why) => self.unfinished(&valid.call, CallStatus::Rejected, &why),
            Refusal::Skip(why) => self.skipped(&valid.call, &why),
            Refusal::Replay { earlier, denied } => {
                let is_carried = self.0.log.view(|view| view.is_carried(&earlier.result.call));
                replay(valid, &earlier, denied, is_carried)
            }
            Refusal::Narrowed => {
                let mut receipt = self.unfinished(&valid.call, CallStatus::Rejected, NARROWED);
                receipt.narrowed = true;
                receipt
            }
        };
        receipt.signature = Some(valid.signature.clone());
        // Nothing else in the log has the arguments of an inner call that never started.
        receipt.arguments = valid.id.caller().map(|_| excerpt(&valid.call.arguments, 200).into());
        self.close(receipt, State::new());
    }

    /// Makes the receipt of a call that is given up through no fault of its own.
    fn skipped(&self, call: &ToolCall, why: &str) -> Receipt {
        let message = match self.0.log.call(&call.id).and_then(|known| known.started) {
            Some(_) => format!("This call did not finish: {why}."),
            None => format!("This call was not run: {why}."),
        };
        self.unfinished(call, CallStatus::Undispatched, &message)
    }

    /// Makes the receipt of a call that will not run. If it has run before, in part, then it was
    /// interrupted rather than `status`, and what it did is uncertain.
    pub(super) fn unfinished(&self, call: &ToolCall, status: CallStatus, why: &str) -> Receipt {
        let mut receipt = Receipt::new(status, ToolResult::error(call, why));
        if let Some(known) = self.0.log.call(&call.id).filter(|known| known.started.is_some()) {
            receipt.status = CallStatus::Interrupted;
            receipt.uncertain = known.can_have_acted();
        }
        receipt
    }
}

/// Answers a call with the stored result of the same call from before an interruption.
fn replay(valid: &Valid, earlier: &Receipt, denied: bool, is_carried: bool) -> Receipt {
    let stored = &earlier.result;
    let content = if stored.is_error { "It took effect.".into() } else { stored.content.clone() };
    let mut result = ToolResult::new(&valid.call, content);
    result.images.clone_from(&stored.images);
    result.files.clone_from(&stored.files);
    // A tool that made the call needs the result in its usual shape. The model is told in the
    // result of that tool's own call.
    if valid.id.caller().is_none() {
        let notice = if is_carried {
            "An identical call did take effect in a turn that the user took back, and a person \
             denied repeating it. This is its stored result. Any variables, files and state that it \
             set in this session are gone."
        } else if denied {
            "An identical call did take effect, and a person denied repeating it, so it was not run \
             again. This is its stored result."
        } else {
            "An identical call did take effect before the run was interrupted, so it was not run \
             again. This is its stored result. If you ask once more, a person will decide."
        };
        annotate(&mut result.content, "replayed", notice);
    }
    let mut receipt = Receipt::new(CallStatus::Undispatched, result);
    receipt.replay_of = Some(stored.call.clone());
    receipt
}

/// Lists the effects inside a call, if its own result may not tell the whole story.
fn inner_effects(view: &View, receipt: &Receipt) -> Option<Value> {
    let mut effects: Vec<(&Call, &str)> = (view.ledger.under(Some(&receipt.result.call)))
        .filter_map(|call| Some((call, effect_of(view, call)?)))
        .collect();
    let plain = |(_, outcome): &(&Call, &str)| matches!(*outcome, "happened" | "failed");
    if effects.is_empty() || (!receipt.result.is_error && effects.iter().all(plain)) {
        return None;
    }
    effects.sort_by_key(plain);
    let mut rest = BTreeMap::<_, usize>::new();
    for (_, outcome) in effects.iter().skip(LISTED_CALLS) {
        *rest.entry(*outcome).or_default() += 1;
    }
    let listed = effects.iter().take(LISTED_CALLS).map(|(inner, outcome)| {
        let noted = inner.receipt().and_then(|receipt| receipt.arguments.as_deref());
        let arguments = noted.map_or_else(|| excerpt(&inner.call.arguments, 200), Into::into);
        json!({"tool": inner.call.name, "arguments": arguments, "outcome": outcome})
    });
    Some(listed.chain((!rest.is_empty()).then(|| json!({ "more": rest }))).collect())
}

fn effect_of(view: &View, call: &Call) -> Option<&'static str> {
    if call.receipt()?.replay_of.is_some() {
        return Some("had happened before, and was not run again");
    }
    if call.receipt()?.narrowed {
        return Some("was not run, because no new effect is allowed in this run");
    }
    if call.edited_from.is_some() && call.succeeded() && !is_unsettled(call.receipt()?) {
        return Some("ran with these arguments, which a person put in place of yours");
    }
    if !call.can_have_acted() {
        return None;
    }
    Some(if view.doubts.iter().any(|doubt| doubt.result.call == call.call.id) {
        "uncertain: it may or may not have happened"
    } else if view.partials.iter().any(|failure| failure.result.call == call.call.id) {
        "failed, but may have acted first"
    } else if call.succeeded() {
        "happened"
    } else {
        "failed"
    })
}
