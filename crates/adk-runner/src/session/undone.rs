//! What a fork has to know of the turns that it does not keep.

use adk_core::{
    Effect, EventKind, ToolResult,
    event::{CallStatus, Receipt, Settlement, Settler, Started},
};

use crate::{
    log::{first_attempt_of, is_unsettled},
    text::excerpt,
};

/// A fold over the events of those turns.
#[derive(Default)]
pub(super) struct UndoneTurns {
    /// The calls that can have an effect, and have started but are not closed.
    open: Vec<Started>,
    /// The receipts of the calls that took effect, or may have.
    effects: Vec<Receipt>,
    /// What was found out about the calls of the turns that are kept.
    settlements: Vec<Settlement>,
}

impl UndoneTurns {
    pub(super) fn apply(&mut self, kind: &EventKind) {
        match kind {
            EventKind::Started(started) if started.effect != Effect::ReadOnly => {
                self.open.retain(|open| open.call.id != started.call.id);
                self.open.push(started.clone());
            }
            EventKind::Receipt(receipt) => {
                let index = self.open.iter().position(|open| open.call.id == receipt.result.call);
                let Some(started) = index.map(|index| self.open.remove(index)) else { return };
                let is_new = !receipt.result.is_error && !self.is_known(&started);
                if is_new || is_unsettled(receipt) {
                    self.effects.push(carried(receipt.clone(), started));
                }
            }
            EventKind::Carried(receipt) => self.effects.push(receipt.clone()),
            EventKind::Settled(settlement) => self.settle(settlement),
            _ => {}
        }
    }

    /// Tells whether a call only retries one that is known to have taken effect.
    fn is_known(&self, started: &Started) -> bool {
        let Some(first) = &started.retry_of else { return false };
        let mut attempts = self.effects.iter().filter(|it| first_attempt_of(it) == first);
        attempts.any(|attempt| !is_unsettled(attempt))
    }

    fn settle(&mut self, settlement: &Settlement) {
        let Some(index) = self.effects.iter().rposition(|it| it.result.call == settlement.call)
        else {
            return self.settlements.push(settlement.clone());
        };
        // A retry that succeeded has a receipt of its own.
        if settlement.happened && settlement.by != Settler::Retry {
            let receipt = &mut self.effects[index];
            (receipt.uncertain, receipt.verified, receipt.partial) = (false, None, false);
        } else {
            self.effects.remove(index);
        }
    }

    /// Returns the events that tell a fork all this.
    pub(super) fn into_events(self) -> impl Iterator<Item = EventKind> {
        let cut_off = self.open.into_iter().map(|started| {
            let result = ToolResult::error(&started.call, "This call was cut off.");
            let mut receipt = Receipt::new(CallStatus::Interrupted, result);
            receipt.uncertain = true;
            carried(receipt, started)
        });
        let effects = self.effects.into_iter().chain(cut_off).map(EventKind::Carried);
        self.settlements.into_iter().map(EventKind::Settled).chain(effects)
    }
}

/// Makes a receipt that stands without its call's other events, and without the undone files.
fn carried(mut receipt: Receipt, started: Started) -> Receipt {
    receipt.arguments = Some(excerpt(&started.call.arguments, 200).into());
    (receipt.signature, receipt.retry_of) = (Some(started.signature), started.retry_of);
    (receipt.result.images, receipt.result.files) = (Vec::new(), Vec::new());
    receipt.witness = None;
    receipt
}
