//! Everything that the loop knows, as a fold over the log. Nothing here does any I/O but
//! [`View::load`], so a run that resumes in another process knows exactly what this one did.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use adk_core::{
    Event, EventKind, Status, ToolResult,
    event::{CallStatus, Input, Receipt, Reply, Settlement, Settler},
    model::Finish,
};

use super::{Progress, Transcript, ledger::Ledger};
use crate::catalog::COMPLETE;

/// The state of a session as of one position in its log.
#[derive(Default)]
pub(crate) struct View {
    /// The position of the last event.
    pub(crate) seq: u64,
    /// The receipts, of any turn, whose effect is still in doubt.
    pub(crate) doubts: Vec<Arc<Receipt>>,
    /// The calls of the latest turn, in all its branches.
    pub(crate) ledger: Ledger,
    /// The position at which the latest turn was last resumed after an interruption, or 0.
    pub(crate) resumed_at: u64,
    /// Whether the stored moves of the window apply.
    pub(super) windowed: bool,
    pub(super) main: Thread,
    pub(super) branches: HashMap<String, Thread>,
}

/// One line of conversation: the session's own, or that of a delegated Task.
#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) transcript: Transcript,
    pub(crate) turn: Progress,
}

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
                turn.completion = None;
            }
            EventKind::Reply(reply) => self.reply(branch, reply),
            EventKind::Started(started) => {
                let step = self.thread_mut(branch).turn.steps;
                if self.ledger.start(event, step, started) && started.call.name != COMPLETE {
                    self.charge(branch, |turn| turn.dispatched += 1);
                }
            }
            EventKind::ApprovalRequested(request) => {
                let step = self.thread_mut(branch).turn.steps;
                self.ledger.request(branch, step, request);
            }
            EventKind::Decided(decision) => self.ledger.decide(decision),
            EventKind::Suspended(suspension) => self.ledger.suspend(&suspension.call),
            EventKind::Receipt(receipt) => self.close(event, Arc::new(receipt.clone())),
            EventKind::Settled(settlement) => self.settle(settlement),
            EventKind::Window(window) => {
                let windowed = self.windowed;
                self.thread_mut(branch).transcript.narrow(window, windowed);
            }
            EventKind::Resumed => {
                // To wait for a person is part of an ordinary run, and no interruption.
                let ended = self.main.turn.ended.take();
                if ended.is_none_or(|ended| ended.status != Status::Waiting) {
                    self.resumed_at = event.seq;
                }
            }
            EventKind::Ended(outcome) => self.thread_mut(branch).turn.ended = Some(outcome.clone()),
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

    fn begin(&mut self, event: &Event, input: &Input) {
        if event.branch.is_none() {
            self.ledger = Ledger::default();
            self.branches.clear();
            self.resumed_at = 0;
        }
        let thread = self.thread_mut(event.branch.as_deref());
        thread.transcript.begin(event.seq, input);
        thread.turn = Progress { input: Some((event.seq, input.clone())), ..Progress::default() };
    }

    fn reply(&mut self, branch: Option<&str>, reply: &Reply) {
        let estimate = || {
            let input = reply.admitted.map(|count| count.tokens);
            input.map_or(0, |input| input + reply.message.estimated_tokens())
        };
        let tokens = reply.usage.map_or_else(estimate, |usage| usage.total());
        self.charge(branch, |turn| {
            turn.tokens = turn.tokens.saturating_add(tokens);
            turn.usage += reply.usage.unwrap_or_default();
        });

        let Thread { transcript, turn } = self.thread_mut(branch);
        turn.steps += 1;
        turn.offered.clone_from(&reply.offered);
        if let Some(feedback) = &reply.rejected {
            let empty = reply.finish == Finish::Stop && reply.message.text().trim().is_empty();
            *if empty { &mut turn.empty_replies } else { &mut turn.rejections } += 1;
            return transcript.note(feedback.clone());
        }
        transcript.respond(&reply.message);
        turn.open = reply.message.calls().cloned().collect();
        let step = turn.steps;
        for call in reply.message.calls() {
            self.ledger.enter(call, branch, step);
        }
    }

    fn close(&mut self, event: &Event, receipt: Arc<Receipt>) {
        let branch = event.branch.as_deref();
        let step = self.thread_mut(branch).turn.steps;
        self.ledger.close(event, step, receipt.clone());
        if receipt.in_doubt() {
            self.doubts.push(receipt.clone());
        }
        self.charge(branch, |turn| Arc::make_mut(&mut turn.receipts).push(receipt.clone()));

        let Self { ledger, main, branches, .. } = self;
        let Thread { transcript, turn } = branch.and_then(|b| branches.get_mut(b)).unwrap_or(main);
        let Some(call) = turn.open.iter().find(|call| call.id == receipt.result.call) else {
            return;
        };
        match receipt.status {
            CallStatus::Returned if call.name == COMPLETE => turn.completion = Some(call.clone()),
            CallStatus::Error if call.name == COMPLETE => turn.rejections += 1,
            _ => {}
        }
        let calls = || turn.open.iter().filter_map(|call| ledger.get(&call.id));
        if calls().all(|call| !call.is_open()) {
            let receipts = || calls().filter_map(|call| call.receipt());
            let results: Vec<ToolResult> = receipts().map(|r| r.result.clone()).collect();
            if calls().any(|call| call.started.is_some()) || receipts().any(|r| !r.result.is_error)
            {
                turn.strikes = 0;
            } else if receipts().any(|receipt| receipt.invalid) {
                turn.strikes += 1;
            }
            transcript.answer(results);
            turn.open.clear();
        }
    }

    fn settle(&mut self, settlement: &Settlement) {
        let Some(doubt) = self.resolve_doubt(&settlement.call) else { return };
        self.ledger.settle(settlement);
        let who = match settlement.by {
            Settler::Person => "A person",
            Settler::ReadBack => "The tool",
            // The retry's own result tells the model.
            _ => return,
        };
        let verdict = if settlement.happened { "did take effect" } else { "did not take effect" };
        let ToolResult { name, call, .. } = &doubt.result;
        let note = format!("[{who} has confirmed that the {name} call {call} {verdict}.]");
        let branch = self.ledger.get(call).and_then(|call| call.branch.clone());
        if branch.is_some() {
            self.thread_mut(branch.as_deref()).transcript.note(note.clone());
        }
        self.main.transcript.note(note);
    }

    pub(super) fn resolve_doubt(&mut self, call: &str) -> Option<Arc<Receipt>> {
        let index = self.doubts.iter().position(|doubt| doubt.result.call == call)?;
        Some(self.doubts.remove(index))
    }
}
