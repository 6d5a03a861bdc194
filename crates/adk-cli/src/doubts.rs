//! The calls that events leave in doubt.

use adk_core::{Event, EventKind};

/// Their ids, oldest first.
#[derive(Default)]
pub(crate) struct Doubts(pub(crate) Vec<String>);

impl Doubts {
    pub(crate) fn note(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Receipt(receipt) if receipt.in_doubt() => self.add(&receipt.result.call),
            EventKind::Ended(outcome) => outcome.uncertain.iter().for_each(|call| self.add(call)),
            EventKind::Settled(settlement) => self.0.retain(|call| *call != settlement.call),
            _ => {}
        }
    }

    fn add(&mut self, call: &str) {
        if !self.0.iter().any(|known| known == call) {
            self.0.push(call.into());
        }
    }
}
