//! Finds the calls whose idempotency keys a session still needs.

use std::collections::{BTreeMap, BTreeSet};

use adk_core::{Effect, Event, EventKind, store::SessionInfo};

/// The ids of the calls that can yet be run, retried or read back.
#[derive(Default)]
pub(super) struct LiveCalls {
    latest_turn: BTreeSet<String>,
    ever_in_doubt: BTreeSet<String>,
    /// Those that may have had an effect under their key, of which nobody knows yet.
    pub(super) unsettled: BTreeSet<String>,
}

impl LiveCalls {
    /// Takes the next event into account.
    pub(super) fn note(&mut self, event: &Event) {
        match &event.kind {
            // The calls of a turn that is kept can yet run.
            EventKind::Input(input) if !input.kept.is_empty() || input.takes_up.is_some() => {}
            EventKind::Input(_) if event.branch.is_none() => self.latest_turn.clear(),
            EventKind::Reply(reply) => {
                self.latest_turn.extend(reply.message.calls().map(|call| call.id.clone()));
            }
            EventKind::ApprovalRequested(request) => {
                self.latest_turn.insert(request.call.id.clone());
            }
            EventKind::Started(started) => {
                self.latest_turn.insert(started.call.id.clone());
                self.latest_turn.extend(started.retry_of.clone());
                if started.effect != Effect::ReadOnly {
                    self.unsettled.insert(started.call.id.clone());
                }
            }
            EventKind::Receipt(receipt) | EventKind::Carried(receipt) if receipt.in_doubt() => {
                self.ever_in_doubt.insert(receipt.result.call.clone());
                self.ever_in_doubt.extend(receipt.retry_of.clone());
            }
            EventKind::Receipt(receipt) => drop(self.unsettled.remove(&receipt.result.call)),
            EventKind::Settled(settlement) => drop(self.unsettled.remove(&settlement.call)),
            _ => {}
        }
    }

    /// Returns their keys by id. Keys that were imported are all passed on, because their calls may
    /// be in events that this version cannot read.
    pub(super) fn keys(&self, session: &SessionInfo) -> BTreeMap<String, String> {
        let mut keys = session.imported_keys.clone();
        for call in self.latest_turn.union(&self.ever_in_doubt) {
            keys.insert(call.clone(), session.idempotency_key(call));
        }
        keys
    }
}
