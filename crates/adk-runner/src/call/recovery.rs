//! Settles what a crash or a hard stop left in the latest turn.
//!
//! Only a mutating call needs a verdict here. A call that never started, or that is safe to enter
//! again, stays open: resuming runs it, and a new turn closes it.

use adk_core::{
    Effect, EventKind, State,
    event::{CallStatus, Settlement, Settler},
    tool::ReadBack,
};

use super::{Dispatcher, Receipts, finish};
use crate::log::{Branch, Call, Log, View};

/// Returns the turn's doubts, and then the mutating calls that were cut off, innermost first.
pub(crate) fn unsettled(view: &View) -> Vec<Call> {
    let doubts = view.own_doubts().filter_map(|doubt| view.ledger.get(&doubt.result.call));
    let cut_off = view.ledger.under(None).rev().filter(|call| {
        call.is_running() && call.started.as_ref().is_some_and(|s| s.effect == Effect::Mutating)
    });
    doubts.chain(cut_off).cloned().collect()
}

/// Settles one such call. `dispatcher` is that of its agent, if that can still be found.
pub(crate) async fn recover(log: &Log, dispatcher: Option<Dispatcher<'_>>, call: &Call) {
    let root = Branch { log, id: None };
    let mut found = None;
    if let Some(dispatcher) = &dispatcher
        && let Some(entry) = dispatcher.gate.catalog.get(&call.call.name)
    {
        found = finish::read_back(dispatcher, entry, &call.id, &call.call).await;
    }
    let found = found.unwrap_or(ReadBack::Unknown);
    if call.is_open() {
        let why = "The program ended while this call was running.";
        let mut receipt = Receipts(root).unfinished(&call.call, CallStatus::Interrupted, why);
        finish::apply_read_back(&mut receipt, found);
        Receipts(root).close(receipt, State::new());
    } else if let ReadBack::Found(_) = found {
        // The run went on after this call, and a later one may have undone it. So that an effect
        // is absent now would not show that it never happened.
        root.push(EventKind::Settled(Settlement::new(&*call.call.id, true, Settler::ReadBack)));
    }
}
