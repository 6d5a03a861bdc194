//! Which agent an event belongs to, and which agent of a team is in charge.
//!
//! Each input names the agent that gets it, so a view that is loaded from any turn knows that.

use adk_core::{
    Event, EventKind, Outcome, Reason,
    event::{Handoff, Input},
};

use super::View;

impl View {
    /// Names the agent of an event that is about to be logged. `team` begins with the first agent,
    /// and is empty if that is alone.
    pub(super) fn agent_of(&self, event: &Event, team: &[String]) -> Option<String> {
        if let Some(branch) = &event.branch {
            return self.ledger.get(branch).map(|delegation| delegation.call.name.clone());
        }
        let agent = match &event.kind {
            EventKind::Input(Input { takes_up: Some(seq), .. }) => {
                let kept = self.kept.iter().find(|kept| kept.seq == *seq);
                kept.and_then(|kept| kept.turn.agent.as_ref())
            }
            // An agent may have left the team since the last turn.
            EventKind::Input(_) => self.in_charge.as_ref().filter(|name| team.contains(name)),
            _ => self.main.turn.agent.as_ref(),
        };
        agent.or(team.first()).cloned()
    }

    pub(super) fn give_turn(&mut self, event: &Event, input: &Input) {
        if input.takes_up.is_none() {
            self.in_charge.clone_from(&event.agent);
        }
        // A workflow belongs to the first agent, whoever is in charge of the conversation.
        self.main.turn.agent = event.agent.clone().filter(|_| input.workflow.is_none());
    }

    pub(super) fn hand_off(&mut self, handoff: &Handoff) {
        let turn = &mut self.main.turn;
        (turn.agent, turn.transfer) = (Some(handoff.to.clone()), None);
        turn.handoffs += 1;
        turn.steps_at_handoff = Some(turn.steps);
        self.main.transcript.change_model();
        if handoff.stays {
            self.in_charge = Some(handoff.to.clone());
        }
    }

    /// An agent that could not take its first step may never be able to, and so to hand back.
    pub(super) fn take_back_a_failed_handoff(&mut self, ending: &Outcome) {
        let turn = &self.main.turn;
        if ending.reason == Some(Reason::Plugin) && turn.steps_at_handoff == Some(turn.steps) {
            self.in_charge = None;
        }
    }
}
