//! Settles what a crash or a hard stop left in the latest turn.
//!
//! Only a mutating call needs a verdict here. A call that never started, or that is safe to enter
//! again, stays open: resuming runs it, and a new turn closes it.

use std::sync::Arc;

use adk_core::{
    Effect, EventKind, State,
    event::{CallStatus, Settlement, Settler},
    tool::ReadBack,
};

use crate::{
    catalog::{Action, Entry},
    receipts::weigh,
    turn::Turn,
    view::Call,
};

impl Turn<'_> {
    pub(crate) async fn recover(&self) {
        let log = self.log();
        let (doubts, cut_off): (Vec<Call>, Vec<Call>) = log.view(|view| {
            let doubts = view.own_doubts().filter_map(|d| view.ledger.get(&d.result.call));
            let cut_off = view.ledger.under(None).rev().filter(|call| {
                let effect = call.started.as_ref().map(|started| started.effect);
                call.receipt.is_none() && !call.suspended && effect == Some(Effect::Mutating)
            });
            (doubts.cloned().collect(), cut_off.cloned().collect())
        });
        // The run went on after these, and a later call may have undone them. So that an effect is
        // absent now does not show that it never happened.
        for call in doubts {
            if let ReadBack::Found(_) = self.look_back(&call).await {
                let settlement = Settlement::new(call.call.id, true, Settler::ReadBack);
                log.push(None, EventKind::Settled(settlement));
            }
        }
        for call in cut_off {
            let why = "The program ended while this call was running.";
            let mut receipt = self.unfinished(&call.call, CallStatus::Interrupted, why);
            weigh(&mut receipt, self.look_back(&call).await);
            self.close(receipt, State::new());
        }
    }

    async fn look_back(&self, call: &Call) -> ReadBack {
        match self.entry_of(call).await {
            Some(entry) => self.read_back(&entry, &call.call).await.unwrap_or(ReadBack::Unknown),
            None => ReadBack::Unknown,
        }
    }

    /// Finds a call's tool, following the delegations that lead to its branch.
    async fn entry_of(&self, call: &Call) -> Option<Arc<Entry>> {
        let delegation = |call: &Call| self.call(call.branch.as_deref()?);
        let path: Vec<Call> = std::iter::successors(delegation(call), delegation).collect();
        let mut catalog = self.catalog.clone();
        for step in path.iter().rev() {
            let entry = catalog.get(&step.call.name)?.clone();
            let Action::Delegate(specialist) = &entry.action else { return None };
            catalog = specialist.0.tools.catalog().await.ok()?;
        }
        catalog.get(&call.call.name).cloned()
    }
}
