//! What the agent did in a trial, or in one of its turns.

use std::collections::HashSet;

use adk_core::{Event, EventKind};

#[derive(Default)]
pub(super) struct Trace {
    /// The tool of each call, refused ones included.
    pub(super) calls: Vec<String>,
    /// The tool of each call that the gate let through, or asked approval for.
    pub(super) admitted: Vec<String>,
    /// Each agent that was given a message, a handoff or a Task. None follows itself.
    pub(super) agents: Vec<String>,
    seen: HashSet<String>,
    seen_admitted: HashSet<String>,
}

impl Trace {
    /// `own_agent` is the session's, which events do not name unless it has a team.
    pub(super) fn note(&mut self, event: &Event, own_agent: &str) {
        let agent = event.agent.as_deref().unwrap_or(own_agent);
        let (id, tool, is_admitted) = match &event.kind {
            EventKind::Started(started) => (&started.call.id, &started.call.name, true),
            EventKind::ApprovalRequested(asked) => (&asked.call.id, &asked.call.name, true),
            EventKind::Receipt(receipt) => (&receipt.result.call, &receipt.result.name, false),
            EventKind::Input(_) => return self.note_agent(agent),
            EventKind::Resumed if self.agents.is_empty() => return self.note_agent(agent),
            EventKind::Handoff(handoff) => return self.note_agent(&handoff.to),
            _ => return,
        };
        if self.seen.insert(id.clone()) {
            self.calls.push(tool.clone());
        }
        if is_admitted && self.seen_admitted.insert(id.clone()) {
            self.admitted.push(tool.clone());
        }
    }

    fn note_agent(&mut self, agent: &str) {
        if self.agents.last().is_none_or(|last| last != agent) {
            self.agents.push(agent.into());
        }
    }

    /// Tells whether the event only closes a call that was noted before. To deny or to drop the call
    /// of an earlier turn is not to make one.
    pub(super) fn only_closes(&self, event: &Event) -> bool {
        matches!(&event.kind, EventKind::Receipt(receipt) if self.seen.contains(&receipt.result.call))
    }
}
