//! Turns that still wait while the conversation goes on.
//!
//! Such a turn is put aside whole. The model is given a stand-in for each result that is missing.
//! When the wait is over, a new turn takes the old one up where it stood, and shows the model its
//! open calls once more, so that their results come as results and not in the user's voice.

use std::{collections::HashMap, mem, sync::Arc};

use adk_core::{
    Message, Part, Role, ToolCall, ToolResult,
    event::{ApprovalRequest, Input, Receipt, Settlement},
};
use serde_json::json;

use super::{
    Call, CallId, Ledger, Progress, View, effect_notes,
    view::{Thread, WIDENED},
};

pub(crate) struct KeptTurn {
    /// The position of its input.
    pub(crate) seq: u64,
    pub(crate) ledger: Ledger,
    pub(crate) turn: Progress,
    pub(super) branches: HashMap<String, Thread>,
    /// Whether its model has yet to be told that it may have new effects again.
    is_widened: bool,
}

impl View {
    /// Returns the calls of the kept turns that still wait.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.kept.iter().flat_map(|kept| kept.ledger.waiting(None))
    }

    /// Returns all the calls that wait: the latest turn's, and then the pending ones.
    pub(crate) fn all_waiting(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.ledger.waiting(None).chain(self.pending())
    }

    /// Returns the ledger that has this call: the latest turn's, or that of a kept one.
    pub(crate) fn ledger_of(&self, call: &str) -> Option<&Ledger> {
        let mut ledgers = [&self.ledger].into_iter().chain(self.kept.iter().map(|it| &it.ledger));
        ledgers.find(|ledger| ledger.get(call).is_some())
    }

    /// Returns the oldest kept turn that has had an answer.
    pub(crate) fn ready_turn(&self) -> Option<&KeptTurn> {
        self.kept.iter().find(|kept| kept.ledger.has_news)
    }

    /// Says which turns stay kept when `input` begins, and tells the model of their calls.
    pub(crate) fn list_kept(&self, input: &mut Input, with_latest: bool) {
        let latest = self.main.turn.input.as_ref().filter(|_| with_latest);
        let earlier = self.kept.iter().filter(|kept| Some(kept.seq) != input.takes_up);
        let earlier = earlier.map(|kept| (kept.seq, &kept.ledger));
        let turns: Vec<_> = earlier.chain(latest.map(|(seq, _)| (*seq, &self.ledger))).collect();
        input.kept = turns.iter().map(|(seq, _)| *seq).collect();
        if let Some(pending) = effect_notes::pending_notice(turns.iter().map(|(_, ledger)| *ledger))
        {
            let before = input.notice.take().map(|notice| notice + "\n\n");
            input.notice = Some(before.unwrap_or_default() + &pending);
        }
    }

    /// Ends the latest turn's time as the latest, as `next` begins at position `seq`.
    pub(super) fn put_aside(&mut self, seq: u64, next: &Input) {
        let (ledger, branches) = (mem::take(&mut self.ledger), mem::take(&mut self.branches));
        let mut turn = mem::take(&mut self.main.turn);
        let began = turn.input.as_ref().map(|(seq, _)| *seq);
        if let Some(began) = began.filter(|began| next.kept.contains(began)) {
            // Said now, it is said to another turn, so this one must hear it again.
            let is_widened = self.main.transcript.holds_note(WIDENED);
            self.main.transcript.answer(seq - 1, turn.results(&ledger, seq - 1));
            turn.open.retain(|call| ledger.get(&call.id).is_some_and(Call::is_open));
            self.kept.push(KeptTurn { seq: began, ledger, turn, branches, is_widened });
        }
    }

    /// Applies a settlement to the kept turns. A Task among them that made the call gets `notes`.
    pub(super) fn settle_kept(
        &mut self,
        seq: u64,
        settlement: &Settlement,
        doubt: &Arc<Receipt>,
        notes: &[String],
    ) {
        for KeptTurn { ledger, branches, is_widened, .. } in &mut self.kept {
            ledger.has_news |= ledger.settle(seq, settlement, doubt);
            let Some(call) = ledger.get(&settlement.call) else { continue };
            let narrows = |it: &Arc<Receipt>| it.uncertain && ledger.get(&it.result.call).is_some();
            let is_certain = !self.doubts.iter().any(narrows);
            let widens =
                doubt.uncertain && is_certain && !ledger.fatal && ledger.has_held_back_a_call();
            *is_widened |= widens;
            let goes_on = is_certain && ledger.has_a_held_call();
            if let Some(task) = call.branch.as_ref().and_then(|task| branches.get_mut(task)) {
                for note in notes.iter().cloned().chain(widens.then(|| WIDENED.into())) {
                    task.transcript.note(note);
                }
                if !settlement.happened {
                    task.turn.completion = None;
                }
            }
            ledger.has_news |= goes_on;
        }
    }

    /// Completes the start of a turn whose input, at position `seq`, has just been shown.
    pub(super) fn take_up(&mut self, seq: u64, input: &Input) {
        if let Some(index) = self.kept.iter().position(|kept| Some(kept.seq) == input.takes_up) {
            let KeptTurn { ledger, turn, branches, is_widened, .. } = self.kept.remove(index);
            let shown = turn.open.iter().enumerate().map(|(index, call)| {
                Part::Call(ToolCall::new(CallId::alias(seq, index), &*call.name, &call.arguments))
            });
            self.main.transcript.respond(seq, &Message::new(Role::Assistant, shown));
            self.main.transcript.mark_stale();
            if is_widened {
                self.main.transcript.note(WIDENED.into());
            }
            let input = self.main.turn.input.take();
            self.main.turn = Progress { input, ended: None, shown_again_at: Some(seq), ..turn };
            (self.ledger, self.branches) = (ledger, branches);
            self.ledger.has_news = false;
        }
        // The model has not seen the results of these, so it may ask for them again by mistake.
        for kept in &self.kept {
            for receipt in kept.ledger.done_inside_open_calls().filter_map(Call::receipt) {
                self.ledger.note_done_elsewhere(receipt);
            }
        }
    }
}

impl Progress {
    /// Returns what the model is shown for the latest response's calls, each with its position.
    /// That of a call which is still open is `now`.
    pub(super) fn results(&self, ledger: &Ledger, now: u64) -> Vec<(u64, ToolResult)> {
        let results = self.open.iter().enumerate().map(|(index, call)| {
            let (seq, mut result) = match ledger.get(&call.id).and_then(Call::closing) {
                Some(closing) => (closing.seq, closing.receipt.result.clone()),
                None => (now, stand_in(ledger, call)),
            };
            if let Some(shown_at) = self.shown_again_at {
                result.call = CallId::alias(shown_at, index);
            }
            (seq, result)
        });
        results.collect()
    }
}

fn stand_in(ledger: &Ledger, call: &ToolCall) -> ToolResult {
    let notice = "This call waits, and has no result yet. It is not cancelled, so do not make it \
                  again. Its result will come later.";
    let mut content = json!({ "pending": notice });
    let inside = ledger.under(Some(&call.id));
    let done = inside.filter(|inner| inner.can_have_acted() && inner.succeeded()).count();
    if done > 0 {
        content["inner_calls_that_took_effect"] = done.into();
    }
    ToolResult::new(call, content)
}
