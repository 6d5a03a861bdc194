//! The calls that events leave in doubt.

use std::sync::Arc;

use crate::{Event, EventKind};

/// Their ids, oldest first.
#[derive(Debug, Default)]
pub struct Doubts(pub Vec<String>);

impl Doubts {
    /// Returns what `events` leave in doubt.
    pub fn after(events: &[Arc<Event>]) -> Self {
        let mut doubts = Self::default();
        events.iter().for_each(|event| doubts.note(event));
        doubts
    }

    /// Takes the next event into account.
    pub fn note(&mut self, event: &Event) {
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
