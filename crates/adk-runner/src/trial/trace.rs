//! What the agent did in a trial, or in one of its turns.

use std::collections::HashSet;

use adk_core::{Event, EventKind};

#[derive(Default)]
pub(super) struct Trace {
    /// The tool of each call, refused ones included.
    pub(super) calls: Vec<String>,
    /// The tool of each call that the gate let through, or asked approval for.
    pub(super) admitted: Vec<String>,
    seen: HashSet<String>,
    seen_admitted: HashSet<String>,
}

impl Trace {
    pub(super) fn note(&mut self, event: &Event) {
        let (id, tool, is_admitted) = match &event.kind {
            EventKind::Started(started) => (&started.call.id, &started.call.name, true),
            EventKind::ApprovalRequested(asked) => (&asked.call.id, &asked.call.name, true),
            EventKind::Receipt(receipt) => (&receipt.result.call, &receipt.result.name, false),
            _ => return,
        };
        if self.seen.insert(id.clone()) {
            self.calls.push(tool.clone());
        }
        if is_admitted && self.seen_admitted.insert(id.clone()) {
            self.admitted.push(tool.clone());
        }
    }

    /// Tells whether the event only closes a call that was noted before. To deny or to drop the call
    /// of an earlier turn is not to make one.
    pub(super) fn only_closes(&self, event: &Event) -> bool {
        matches!(&event.kind, EventKind::Receipt(receipt) if self.seen.contains(&receipt.result.call))
    }
}
