//! Everything that the loop knows, as a fold over the log. Nothing here does any I/O but
//! [`View::load`], so a run that resumes in another process knows exactly what this one did.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use adk_core::{
    Event, EventKind, Outcome, Reason, Status, ToolResult,
    event::{CallStatus, Decision, Forked, Input, Receipt, Reply, Settlement, Settler, Summarised},
    model::{Finish, TokenCount, Usage},
};
use adk_internal::estimated_tokens;

use super::{
    CallId, Folding, Progress, Transcript, cover::Allowances, effect_notes, is_unsettled,
    kept::KeptTurn, ledger::Ledger, transcript::EffectNote,
};
use crate::catalog::{COMPLETE, TRANSFER};

/// The state of a session as of one position in its log.
#[derive(Default)]
pub(crate) struct View {
    /// The position of the last event.
    pub(crate) seq: u64,
    /// The receipts, of any turn, whose effect is still in doubt.
    pub(crate) doubts: Vec<Arc<Receipt>>,
    /// The receipts, of any turn, of the calls that failed but may have acted first.
    pub(crate) partials: Vec<Arc<Receipt>>,
    /// The calls of the latest turn, in all its branches.
    pub(crate) ledger: Ledger,
    /// The earlier turns that still wait, oldest first.
    pub(crate) kept: Vec<KeptTurn>,
    pub(crate) allowances: Allowances,
    /// The agent of a team that gets the next turn.
    pub(super) in_charge: Option<String>,
    /// The receipts that forks carried over, with their positions, until a person has allowed a
    /// repeat or said that the effect never happened.
    pub(super) carried: Vec<(u64, Arc<Receipt>)>,
    /// The forks of which the model has not been told: the latest, and the first one's position.
    pub(super) untold_fork: Option<(Forked, u64)>,
    pub(super) folding: Folding,
    pub(super) main: Thread,
    pub(super) branches: HashMap<String, Thread>,
}

/// One line of conversation: the session's own, or that of a delegated Task.
#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) transcript: Transcript,
    pub(crate) turn: Progress,
}

pub(super) const WIDENED: &str =
    "[No call is uncertain any more, so new effects are allowed again.]";

/// The thread of a branch that has no events yet.
static EMPTY: LazyLock<Thread> = LazyLock::new(Thread::default);

impl View {
    /// Returns a thread. One that has no events yet reads as empty.
    pub(crate) fn thread(&self, branch: Option<&str>) -> &Thread {
        branch.map_or(&self.main, |branch| self.branches.get(branch).unwrap_or(&EMPTY))
    }

    fn thread_mut(&mut self, branch: Option<&str>) -> &mut Thread {
        match branch {
            None => &mut self.main,
            Some(branch) => self.branches.entry(branch.into()).or_default(),
        }
    }

    /// Returns the doubts that the latest turn left.
    pub(crate) fn own_doubts(&self) -> impl Iterator<Item = &Arc<Receipt>> {
        self.doubts.iter().filter(|doubt| self.ledger.get(&doubt.result.call).is_some())
    }

    /// Tells whether the latest turn may take no new effects.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.ledger.fatal || self.own_doubts().any(|doubt| doubt.uncertain)
    }

    /// Tells whether it may take them again once its uncertain calls are settled.
    pub(crate) fn awaits_settlement(&self) -> bool {
        self.is_narrowed() && !self.ledger.fatal
    }

    /// Returns the calls that took effect, or may have, in turns that a fork undid.
    pub(crate) fn carried(&self) -> impl DoubleEndedIterator<Item = &Arc<Receipt>> {
        self.carried.iter().map(|(_, receipt)| receipt)
    }

    pub(crate) fn is_carried(&self, call: &str) -> bool {
        self.carried().any(|receipt| receipt.result.call == call)
    }

    /// Returns what the model has yet to be told of the turns that a fork undid.
    pub(crate) fn fork_notice(&self) -> Option<String> {
        let (fork, since) = self.untold_fork.as_ref()?;
        let new = self.carried.iter().filter(|(seq, _)| seq > since);
        effect_notes::fork_notice(fork, &new.map(|(_, receipt)| receipt).collect::<Vec<_>>())
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        self.seq = event.seq;
        let branch = event.branch.as_deref();
        // Only an edited log has a branch before its call, which could put a Task inside itself.
        if branch.is_some_and(|branch| self.ledger.get(branch).is_none()) {
            return;
        }
        match &event.kind {
            EventKind::Input(input) => self.begin(event, input),
            EventKind::Steered(clarification) => {
                let Thread { transcript, turn } = self.thread_mut(branch);
                transcript.note(clarification.text.clone());
                turn.clarifications += 1;
                turn.steered_at = event.seq;
                turn.completion = None;
            }
            EventKind::Reply(reply) => self.reply(event, reply),
            EventKind::Started(started) => {
                let step = self.thread_mut(branch).turn.steps;
                if self.ledger.start(event, step, started)
                    && started.call.name != COMPLETE
                    && !CallId::stored(&started.call.id).is_rehearsed()
                {
                    self.charge(branch, |turn| turn.dispatched += 1);
                }
            }
            EventKind::ApprovalRequested(request) => {
                let step = self.thread_mut(branch).turn.steps;
                self.ledger.request(event, step, request);
            }
            EventKind::Decided(decision) if self.is_late(decision) => self.note_result(decision),
            EventKind::Decided(decision) => self.decide(event.seq, decision),
            EventKind::Allowed(allowance) => self.allowances.apply(event.seq, allowance),
            EventKind::Suspended(suspension) => self.ledger.suspend(&suspension.call),
            EventKind::Receipt(receipt) => self.close(event, Arc::new(receipt.clone())),
            EventKind::Settled(settlement) => self.settle(event.seq, settlement),
            EventKind::Window(window) => {
                let folding = self.folding;
                self.thread_mut(branch).transcript.narrow(window, folding);
            }
            EventKind::Summarised(summary) => {
                let Summarised { model, text, usage, admitted, .. } = summary;
                let model = admitted.map(|_| model);
                self.charge_request(branch, model, *usage, *admitted, estimated_tokens(text));
            }
            EventKind::Forked(fork) => {
                let since = self.untold_fork.take().map_or(event.seq, |(_, since)| since);
                self.untold_fork = Some((fork.clone(), since));
            }
            EventKind::Carried(receipt) => {
                self.carry(event.seq, receipt);
                if !is_unsettled(receipt) {
                    self.record(None, effect_notes::of_receipt(event.seq, receipt));
                }
            }
            EventKind::Handoff(handoff) => self.hand_off(handoff),
            EventKind::Resumed => self.resume(event.seq),
            EventKind::Ended(outcome) => self.end(event, outcome),
            _ => {}
        }
    }

    /// Changes the progress of a thread, and of each thread that delegated to it.
    fn charge(&mut self, branch: Option<&str>, change: impl Fn(&mut Progress)) {
        let mut next = branch.map(String::from);
        while let Some(branch) = next {
            change(&mut self.thread_mut(Some(&branch)).turn);
            next = self.ledger.get(&branch).and_then(|delegation| delegation.branch.clone());
        }
        change(&mut self.main.turn);
    }

    /// Charges a request to a model. Where no usage was reported, its tokens are estimated.
    fn charge_request(
        &mut self,
        branch: Option<&str>,
        model: Option<&String>,
        usage: Option<Usage>,
        admitted: Option<TokenCount>,
        output_tokens: u64,
    ) {
        let estimate = admitted.map_or(0, |input| input.tokens + output_tokens);
        let tokens = usage.map_or(estimate, |usage| usage.total());
        self.charge(branch, |turn| {
            turn.tokens = turn.tokens.saturating_add(tokens);
            turn.usage += usage.unwrap_or_default();
            if usage.is_none_or(|usage| usage.cost.is_none()) && model.is_some() {
                turn.unpriced_model = model.cloned();
            }
        });
    }

    /// Keeps a note for the thread that made the call, and for the session's own.
    fn record(&mut self, branch: Option<&str>, note: EffectNote) {
        if branch.is_some() {
            self.thread_mut(branch).transcript.record(note.clone());
        }
        self.main.transcript.record(note);
    }

    fn begin(&mut self, event: &Event, input: &Input) {
        if event.branch.is_none() {
            self.put_aside(event.seq, input);
            if input.takes_up.is_none() {
                self.allowances.end_turn();
            }
        }
        let folding = self.folding;
        let thread = self.thread_mut(event.branch.as_deref());
        thread.transcript.begin(event.seq, input, folding);
        thread.turn = Progress::default();
        thread.turn.input = Some((event.seq, input.clone()));
        if event.branch.is_none() {
            self.give_turn(event, input);
            self.take_up(event.seq, input);
        }
    }

    fn decide(&mut self, seq: u64, decision: &Decision) {
        let kept = self.kept.iter_mut().find(|kept| kept.ledger.get(&decision.call).is_some());
        let stands_still = kept.is_some() || self.main.turn.ended.is_some();
        let ledger = kept.map_or(&mut self.ledger, |kept| &mut kept.ledger);
        ledger.decide(seq, decision);
        ledger.has_news |= stands_still;
    }

    fn reply(&mut self, event: &Event, reply: &Reply) {
        let branch = event.branch.as_deref();
        let Reply { model, usage, admitted, message, .. } = reply;
        self.charge_request(branch, model.as_ref(), *usage, *admitted, message.estimated_tokens());

        // A turn that got no reply may be left out, and the notice of a fork with it.
        self.untold_fork = None;

        let Thread { transcript, turn } = self.thread_mut(branch);
        for omission in reply.left_out.iter().flat_map(|left_out| &left_out.what) {
            transcript.leave_out(*omission);
        }
        transcript.was_answered(*admitted);
        if turn.steps > 0 && turn.offered != reply.offered {
            transcript.mark_stale();
        }
        turn.steps += 1;
        turn.transfer = None;
        transcript.set_withheld(false);
        turn.offered.clone_from(&reply.offered);
        if let Some(feedback) = &reply.rejected {
            if reply.malformed {
                turn.strikes += 1;
            } else if reply.finish == Finish::Stop && reply.message.text().trim().is_empty() {
                turn.empty_replies += 1;
            } else {
                turn.rejections += 1;
            }
            return transcript.note(feedback.clone());
        }
        transcript.respond(event.seq, &reply.message);
        turn.open = reply.message.calls().cloned().collect();
        let step = turn.steps;
        for call in reply.message.calls() {
            self.ledger.enter(call, event, step);
        }
    }

    fn close(&mut self, event: &Event, receipt: Arc<Receipt>) {
        let branch = event.branch.as_deref();
        let step = self.thread_mut(branch).turn.steps;
        self.ledger.close(event, step, receipt.clone());
        self.keep_if_unsettled(&receipt);
        self.note_untaken_result(&receipt);
        self.charge(branch, |turn| Arc::make_mut(&mut turn.receipts).push(receipt.clone()));
        let call = self.ledger.get(&receipt.result.call);
        if call.is_some_and(|call| call.can_have_acted() && call.succeeded()) {
            self.kept.iter_mut().for_each(|kept| kept.ledger.note_done_elsewhere(&receipt));
        }
        if let Some(note) = call.and_then(|call| effect_notes::of_closed(event.seq, call)) {
            self.record(branch, note);
        }

        let Self { ledger, main, branches, .. } = self;
        let Thread { transcript, turn } = branch.and_then(|b| branches.get_mut(b)).unwrap_or(main);
        let Some(call) = turn.open.iter().find(|call| call.id == receipt.result.call) else {
            return;
        };
        match receipt.status {
            CallStatus::Returned if call.name == COMPLETE => turn.completion = Some(call.clone()),
            CallStatus::Returned if call.name == TRANSFER => {
                turn.transfer = ledger.get(&call.id).map(|as_run| as_run.call.clone());
            }
            CallStatus::Error if call.name == COMPLETE => turn.rejections += 1,
            _ => {}
        }
        let calls = || turn.open.iter().filter_map(|call| ledger.get(&call.id));
        if calls().all(|call| !call.is_open()) {
            let receipts = || calls().filter_map(|call| call.receipt());
            let results = turn.results(ledger, event.seq);
            if calls().any(|call| call.started.is_some()) || receipts().any(|r| !r.result.is_error)
            {
                turn.strikes = 0;
            } else if receipts().any(|receipt| receipt.invalid) {
                turn.strikes += 1;
            }
            transcript.answer(event.seq, results);
            turn.open.clear();
            turn.shown_again_at = None;
        }
    }

    fn resume(&mut self, seq: u64) {
        let input = self.main.turn.input.as_ref().map_or(0, |(seq, _)| *seq);
        // An input that came after the fork has the notice already.
        if self.untold_fork.as_ref().is_some_and(|(_, fork)| *fork > input) {
            if let Some(notice) = self.fork_notice() {
                self.main.transcript.note(notice);
            }
            self.untold_fork = None;
        }
        self.ledger.has_news = false;
        let ended = self.main.turn.ended.take();
        self.main.turn.resumed_after = ended.as_ref().and_then(|ended| ended.reason);
        if ended.as_ref().is_some_and(|ended| !ended.is_resumable()) {
            self.main.turn.completion = None;
        }
        // To wait for a person is part of an ordinary run, and no interruption.
        if ended.is_none_or(|ended| ended.status != Status::Waiting) {
            self.ledger.note_interruption(seq);
        }
    }

    fn end(&mut self, event: &Event, outcome: &Outcome) {
        let Thread { transcript, turn } = self.thread_mut(event.branch.as_deref());
        turn.ended = Some(outcome.clone());
        transcript.end(outcome);
        if outcome.reason == Some(Reason::Plugin) && turn.steps == 0 {
            transcript.set_withheld(true);
        }
        if event.branch.is_some() && outcome.status != Status::Completed {
            self.ledger.note_interruption(event.seq);
        }
        if event.branch.is_none() {
            self.take_back_a_failed_handoff(outcome);
        }
    }

    fn settle(&mut self, seq: u64, settlement: &Settlement) {
        let was_narrowed = self.is_narrowed();
        let Some(doubt) = self.resolve(settlement) else { return };
        // A retry that succeeded has a note of its own.
        if settlement.happened && settlement.by != Settler::Retry {
            let branch = self.ledger.get(&settlement.call).and_then(|call| call.branch.clone());
            self.record(branch.as_deref(), effect_notes::of_receipt(seq, &doubt));
        }
        self.ledger.settle(seq, settlement, &doubt);
        let mut notes = Vec::from_iter(confirmation(settlement, &doubt));
        self.settle_kept(seq, settlement, &doubt, &notes);
        let known = self.ledger.get(&settlement.call).map(|call| call.branch.clone());
        let task = known.clone().flatten();
        if was_narrowed && !self.is_narrowed() && self.ledger.has_held_back_a_call() {
            notes.push(WIDENED.into());
        }
        for branch in task.as_deref().map(Some).into_iter().chain([None]) {
            let Thread { transcript, turn } = self.thread_mut(branch);
            notes.iter().for_each(|note| transcript.note(note.clone()));
            if known.is_some() && !settlement.happened {
                turn.completion = None;
            }
        }
    }

    pub(super) fn keep_if_unsettled(&mut self, receipt: &Arc<Receipt>) {
        if receipt.in_doubt() {
            self.doubts.push(receipt.clone());
        } else if receipt.partial {
            self.partials.push(receipt.clone());
        }
    }

    pub(super) fn carry(&mut self, seq: u64, receipt: &Receipt) {
        let receipt = Arc::new(receipt.clone());
        self.keep_if_unsettled(&receipt);
        self.carried.push((seq, receipt));
    }

    /// Returns the doubt that a settlement ends, if there was one.
    pub(super) fn resolve(&mut self, settlement: &Settlement) -> Option<Arc<Receipt>> {
        let is_settled = |receipt: &Arc<Receipt>| receipt.result.call == settlement.call;
        let doubt = [&mut self.doubts, &mut self.partials].into_iter().find_map(|receipts| {
            let index = receipts.iter().position(is_settled)?;
            Some(receipts.remove(index))
        });
        // A carried doubt that turns out to have happened is guarded as any carried effect is.
        if doubt.is_none() || !settlement.happened || settlement.by == Settler::Retry {
            self.carried.retain(|(_, receipt)| !is_settled(receipt));
        } else if let Some((_, receipt)) = self.carried.iter_mut().find(|it| is_settled(&it.1)) {
            let receipt = Arc::make_mut(receipt);
            (receipt.uncertain, receipt.verified, receipt.partial) = (false, None, false);
        }
        doubt
    }
}

/// Tells the model of a settlement. The result of a retry does that itself.
fn confirmation(settlement: &Settlement, doubt: &Receipt) -> Option<String> {
    let who = match settlement.by {
        Settler::Person => "A person",
        Settler::ReadBack => "The tool",
        _ => return None,
    };
    let verdict = if settlement.happened { "did take effect" } else { "did not take effect" };
    let ToolResult { name, call, .. } = &doubt.result;
    // The model has not seen the id of a call that a script or a Task made.
    let arguments = doubt.arguments.as_deref().unwrap_or_default();
    Some(format!("[{who} has confirmed that the {name} call {call} {verdict}: {arguments}]"))
}
