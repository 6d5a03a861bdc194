//! Settles what a crash or a hard stop left in the latest turn.
//!
//! Only a mutating call needs a verdict here. A call that never started, or that is safe to enter
//! again, stays open: resuming runs it, and a new turn closes it.

use adk_core::{
    Effect, EventKind, State,
    event::{Settlement, Settler},
    tool::ReadBack,
};

use super::{
    Dispatcher, Receipts,
    finish::{finish, read_back},
    supervisor::Cut,
};
use crate::{
    gate::Lane,
    log::{Branch, Call, Log, View},
};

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
    let valid = dispatcher.and_then(|dispatcher| {
        let valid = dispatcher.gate.validate(call.id.clone(), &call.call, &Lane::new(None));
        Some((dispatcher, valid.ok()?))
    });
    match (valid, call.is_open()) {
        (Some((dispatcher, valid)), true) => {
            finish(&dispatcher, &valid, Err(Cut::Crashed), State::new(), None).await;
        }
        (None, true) => Receipts(Branch { log, id: None }).give_up(&call.call, "the program ended"),
        // The run went on after this call, and a later one may have undone it. So that an effect
        // is absent now would not show that it never happened.
        (Some((dispatcher, valid)), false) => {
            let found = read_back(&dispatcher, &valid.entry, &valid.id, &valid.call).await;
            if let Some(ReadBack::Found(_)) = found {
                let settlement = Settlement::new(&*call.call.id, true, Settler::ReadBack);
                log.push(None, EventKind::Settled(settlement));
            }
        }
        (None, false) => {}
    }
}
