//! Closes calls. Whatever closes one, the model is told how far it got.

use std::collections::BTreeMap;

use adk_core::{
    Effect, EventKind, State, ToolCall, ToolResult,
    event::{CallStatus, Receipt},
    internal::too_deep,
    tool::ReadBack,
};
use serde_json::{Value, json};

use crate::{
    text::{annotate, excerpt},
    turn::Turn,
    view::{Call, View},
};

/// The inner calls that a result lists one by one. Those in doubt come first.
const LISTED_CALLS: usize = 50;

impl Turn<'_> {
    /// Logs a call's receipt, after closing whatever is still open inside the call.
    pub(crate) fn close(&self, mut receipt: Receipt, state: State) {
        let id = receipt.result.call.clone();
        self.close_under(Some(&id), "the call that it was part of had ended");
        let known = self.call(&id);
        if let Some(started) = known.as_ref().and_then(|call| call.started.as_ref()) {
            receipt.signature = Some(started.signature.clone());
            receipt.retry_of.clone_from(&started.retry_of);
            receipt.arguments =
                receipt.in_doubt().then(|| excerpt(&started.call.arguments, 200).into());
        }
        if let Some(calls) = self.log().view(|view| inner_effects(view, &receipt)) {
            annotate(&mut receipt.result.content, "inner_calls", calls);
        }
        if receipt.uncertain {
            let notice = "This call was started, and it is not known whether it took effect. Do \
                          not assume either. Check with a read-only tool, or tell the user.";
            annotate(&mut receipt.result.content, "uncertain", notice);
        } else if receipt.verified == Some(false) {
            let notice = "The tool reported success, but a check could not find the effect.";
            annotate(&mut receipt.result.content, "unverified", notice);
        }
        if too_deep(&receipt.result.content) {
            receipt.result.content = receipt.result.content.to_string().into();
        }
        let branch = known.as_ref().map_or(self.branch, |call| call.branch.as_deref());
        self.log().push_with(branch, EventKind::Receipt(receipt), state);
    }

    /// Closes the open calls that are part of the call `root`, or else all of them.
    pub(crate) fn close_under(&self, root: Option<&str>, why: &str) {
        let next = |view: &mut View| {
            Some(view.ledger.under(root).find(|call| call.receipt.is_none())?.call.clone())
        };
        while let Some(call) = self.log().view(next) {
            self.close(self.skipped(&call, why), State::new());
        }
    }

    /// Makes the receipt of a call that is given up through no fault of its own.
    pub(crate) fn skipped(&self, call: &ToolCall, why: &str) -> Receipt {
        let message = match self.call(&call.id).and_then(|known| known.started) {
            Some(_) => format!("This call did not finish: {why}."),
            None => format!("This call was not run: {why}."),
        };
        self.unfinished(call, CallStatus::Undispatched, &message)
    }

    /// Makes the receipt of a call that will not run. If it has run before, in part, then it was
    /// interrupted rather than `status`, and is uncertain unless it paused by itself.
    pub(crate) fn unfinished(&self, call: &ToolCall, status: CallStatus, why: &str) -> Receipt {
        let mut receipt = Receipt::new(status, ToolResult::error(call, why));
        if let Some(Call { started: Some(started), suspended, was_cut, .. }) = self.call(&call.id) {
            receipt.status = CallStatus::Interrupted;
            receipt.uncertain = (was_cut || !suspended) && started.effect != Effect::ReadOnly;
        }
        receipt
    }
}

/// Corrects the receipt of a call that returned, or that is uncertain, by its tool's read-back.
pub(crate) fn weigh(receipt: &mut Receipt, found: ReadBack) {
    match found {
        _ if !receipt.uncertain => receipt.verified = Some(matches!(found, ReadBack::Found(_))),
        ReadBack::Found(content) => {
            (receipt.uncertain, receipt.verified) = (false, Some(true));
            (receipt.result.content, receipt.result.is_error) = (content, false);
        }
        ReadBack::Absent => {
            receipt.uncertain = false;
            let notice = "A check has shown that this call did not take effect.";
            annotate(&mut receipt.result.content, "checked", notice);
        }
        _ => {}
    }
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
    let listed = effects.iter().take(LISTED_CALLS).map(|(Call { call, .. }, outcome)| {
        json!({"tool": call.name, "arguments": excerpt(&call.arguments, 200), "outcome": outcome})
    });
    Some(listed.chain((!rest.is_empty()).then(|| json!({ "more": rest }))).collect())
}

fn effect_of(view: &View, call: &Call) -> Option<&'static str> {
    if call.receipt.as_ref()?.replay_of.is_some() {
        return Some("had happened before, and was not run again");
    }
    call.started.as_ref().filter(|started| started.effect != Effect::ReadOnly)?;
    Some(if view.doubts.iter().any(|doubt| doubt.result.call == call.call.id) {
        "uncertain: it may or may not have happened"
    } else if call.succeeded() {
        "happened"
    } else {
        "failed"
    })
}
