//! What has become of each call of one turn.

use std::{collections::HashMap, sync::Arc};

use adk_core::{
    Event, ToolCall,
    event::{ApprovalRequest, Decision, Receipt, Settlement, Settler, Started},
};

use super::{Approval, Call, CallId, CallState, REHEARSAL, call::Closing, cover::Rehearsed};

/// The calls of one turn, in the order in which the log first names them. A call comes after the
/// call that it belongs to.
#[derive(Default)]
pub(crate) struct Ledger {
    calls: Vec<Call>,
    by_id: HashMap<String, usize>,
    by_signature: HashMap<String, Vec<usize>>,
    /// For a call, those that were given its stored result.
    answers: HashMap<String, Vec<usize>>,
    /// The latest observation of each target, until a call uses it up.
    witnesses: HashMap<String, usize>,
    /// Whether a tool has failed in a way that cannot be corrected.
    pub(crate) fatal: bool,
    /// The calls that can have an effect, in the order in which they started.
    effects: Vec<usize>,
    /// For the position of each response, that of the first effect that started inside it.
    first_effects: HashMap<u64, u64>,
    /// The positions at which the turn was interrupted. See [`Ledger::note_interruption`].
    interruptions: Vec<u64>,
    /// The effects of other turns that this one's calls may repeat unawares: doubts that have turned
    /// out to have happened, and what was done in or beside a kept turn.
    confirmed: Vec<Arc<Receipt>>,
    /// The calls whose arguments a person edited.
    edited: Vec<usize>,
    pub(crate) rehearsed: Rehearsed,
    /// The position of the latest decision, or 0.
    pub(crate) decided_at: u64,
    /// The position of the latest settlement, or 0.
    pub(crate) settled_at: u64,
    /// Whether a wait has ended while no run had the turn, and none has taken it up since.
    pub(crate) has_news: bool,
}

impl Ledger {
    pub(crate) fn get(&self, id: &str) -> Option<&Call> {
        self.calls.get(*self.by_id.get(id)?)
    }

    fn get_mut(&mut self, id: &str) -> Option<&mut Call> {
        self.calls.get_mut(*self.by_id.get(id)?)
    }

    /// Returns `id`, unless that call came no sooner than `than`. Only an edited log has such a
    /// link, and following it could lead in a circle.
    fn earlier<'a>(&self, id: &'a str, than: &str) -> Option<&'a str> {
        (self.by_id.get(id) < self.by_id.get(than)).then_some(id)
    }

    /// Returns the calls that are part of the call `root`, however deeply, or else all calls.
    pub(crate) fn under<'a>(
        &'a self,
        root: Option<&'a str>,
    ) -> impl DoubleEndedIterator<Item = &'a Call> {
        let first = root.map_or(0, |root| self.by_id.get(root).map_or(usize::MAX, |i| i + 1));
        self.calls.get(first..).unwrap_or_default().iter().filter(move |call| {
            let next = |id: &&'a str| self.earlier(self.get(id)?.parent()?, id);
            let mut parents = std::iter::successors(call.parent(), next);
            root.is_none_or(|root| parents.any(|parent| parent == root))
        })
    }

    /// Returns the requests under `root` that no one has decided.
    pub(crate) fn waiting<'a>(
        &'a self,
        root: Option<&'a str>,
    ) -> impl Iterator<Item = &'a ApprovalRequest> {
        self.under(root).filter_map(|call| match &call.approval {
            Approval::Requested(request) if call.is_open() => Some(&**request),
            _ => None,
        })
    }

    /// Tells whether entering a suspended call again would get it no further.
    pub(crate) fn only_waits(&self, id: &str) -> bool {
        let decided = |call: &Call| {
            call.is_open()
                && match call.approval {
                    Approval::Approved | Approval::Denied => true,
                    // The question has lapsed.
                    Approval::NotAsked => call.repeats.is_some(),
                    Approval::Requested(_) => false,
                }
        };
        self.get(id).is_some_and(Call::is_suspended)
            && self.waiting(Some(id)).next().is_some()
            && !self.under(Some(id)).any(decided)
    }

    /// Tells whether a call is suspended though nothing in it waits for an answer.
    pub(super) fn has_a_held_call(&self) -> bool {
        let is_held = |call: &Call| {
            call.is_suspended()
                && !call.is_waiting()
                && self.waiting(Some(&call.call.id)).next().is_none()
        };
        self.calls.iter().any(is_held)
    }

    /// Returns the dispatched calls with this signature, oldest first.
    pub(crate) fn dispatched(&self, signature: &str) -> impl DoubleEndedIterator<Item = &Call> {
        self.identical(signature).filter(|call| call.started.is_some())
    }

    /// Returns the calls with this signature that were dispatched or closed, oldest first.
    pub(crate) fn identical(&self, signature: &str) -> impl DoubleEndedIterator<Item = &Call> {
        self.by_signature.get(signature).into_iter().flatten().map(|index| &self.calls[*index])
    }

    /// Returns the calls that were given the stored result of `call`.
    pub(crate) fn answers_from(&self, call: &Call) -> impl Iterator<Item = &Call> {
        self.answers.get(&call.call.id).into_iter().flatten().map(|index| &self.calls[*index])
    }

    /// Returns, in order, the calls of the response in which a model made the call `id`.
    pub(crate) fn response_of<'a>(&'a self, id: &str) -> impl Iterator<Item = &'a Call> + use<'a> {
        let index =
            self.by_id.get(id).copied().filter(|index| self.calls[*index].id.caller().is_none());
        let response = index.map(|index| self.calls[index].response);
        let is_part =
            move |call: &Call| Some(call.response) == response && call.id.caller().is_none();
        let before = self.calls[..index.unwrap_or(0)].iter().rposition(|call| !is_part(call));
        self.calls[before.map_or(0, |index| index + 1)..]
            .iter()
            .take_while(move |call| is_part(call))
    }

    /// Returns the call `id`, and then each call that it is part of.
    pub(crate) fn lineage<'a>(&'a self, id: &str) -> impl Iterator<Item = &'a Call> + use<'a> {
        let parent = |call: &&'a Call| self.get(self.earlier(call.parent()?, &call.call.id)?);
        std::iter::successors(self.get(id), parent)
    }

    /// Returns the calls that can have an effect and were first started after position `seq`.
    pub(crate) fn effects_after(&self, seq: u64) -> impl Iterator<Item = &Call> {
        let first = self.effects.partition_point(|index| self.calls[*index].started_at <= seq);
        self.effects[first..].iter().map(|index| &self.calls[*index])
    }

    /// Returns the position of the first effect inside the response at position `response`.
    pub(crate) fn first_effect(&self, response: u64) -> Option<u64> {
        self.first_effects.get(&response).copied()
    }

    /// Returns the position of the latest interruption before position `seq`.
    pub(crate) fn interruption_before(&self, seq: u64) -> Option<u64> {
        self.interruptions.iter().rfind(|at| **at < seq).copied()
    }

    /// Tells whether a call was refused because the turn took no new effects.
    pub(super) fn has_held_back_a_call(&self) -> bool {
        self.calls.iter().any(|call| call.receipt().is_some_and(|receipt| receipt.narrowed))
    }

    /// Returns a call as it is to run, if a person edited it.
    pub(crate) fn as_edited(&self, id: &str) -> Option<ToolCall> {
        self.get(id).filter(|call| call.edited_from.is_some()).map(|call| call.call.clone())
    }

    pub(crate) fn edited(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.edited.iter().map(|index| &self.calls[*index])
    }

    /// Returns the effects of the scripts and Tasks that have not ended.
    pub(super) fn done_inside_open_calls(&self) -> impl Iterator<Item = &Call> {
        let is_inside = |call: &Call| self.lineage(&call.call.id).any(Call::is_open);
        self.effects_after(0).filter(move |call| call.succeeded() && is_inside(call))
    }

    pub(super) fn note_done_elsewhere(&mut self, receipt: &Arc<Receipt>) {
        self.confirmed.push(receipt.clone());
    }

    pub(crate) fn confirmed_from_earlier_turns(&self) -> &[Arc<Receipt>] {
        &self.confirmed
    }

    /// Notes something after which a model may ask again for work that has been done: the run was
    /// stopped, a call's outcome was unknown or has become known, or a script or a Task was cut short.
    pub(super) fn note_interruption(&mut self, seq: u64) {
        self.interruptions.push(seq);
    }

    /// Returns the call whose observation of `target` has not been used yet.
    pub(crate) fn observer(&self, target: &str) -> Option<&Call> {
        self.calls.get(*self.witnesses.get(target)?)
    }

    /// Returns the index of a call that `event` names, adding the call if it is new.
    pub(super) fn enter(&mut self, call: &ToolCall, event: &Event, step: u32) -> usize {
        if let Some(index) = self.by_id.get(&call.id) {
            return *index;
        }
        let id = CallId::stored(&call.id);
        let caller = id.caller().and_then(|caller| self.get(caller));
        self.calls.push(Call {
            response: caller.map_or(event.seq, |caller| caller.response),
            id,
            call: call.clone(),
            branch: event.branch.clone(),
            agent: event.agent.clone(),
            step,
            state: CallState::Proposed,
            approval: Approval::NotAsked,
            decision: None,
            edited_from: None,
            repeats: None,
            repeats_confirmed: None,
            started: None,
            started_at: 0,
            entered_at: 0,
            was_cut: false,
            proposed_signature: Default::default(),
        });
        self.by_id.insert(call.id.clone(), self.calls.len() - 1);
        self.calls.len() - 1
    }

    /// Returns whether this is the call's first start.
    pub(super) fn start(&mut self, event: &Event, step: u32, started: &Started) -> bool {
        let index = self.enter(&started.call, event, step);
        if let Some(target) = &started.witnessed {
            self.witnesses.remove(target);
        }
        let call = &mut self.calls[index];
        call.was_cut |= call.is_running();
        call.entered_at = event.seq;
        if call.is_open() {
            call.state = CallState::Running;
        }
        if call.started.replace(started.clone()).is_some() {
            return false;
        }
        call.started_at = event.seq;
        self.rehearsed.use_up(&started.call.id, call.signature_as_made().unwrap_or_default());
        self.by_signature.entry(started.signature.clone()).or_default().push(index);
        if call.can_have_acted() {
            self.effects.push(index);
            let responses: Vec<u64> = self.lineage(&started.call.id).map(|c| c.response).collect();
            for response in responses {
                self.first_effects.entry(response).or_insert(event.seq);
            }
        }
        true
    }

    pub(super) fn request(&mut self, event: &Event, step: u32, request: &ApprovalRequest) {
        let index = self.enter(&request.call, event, step);
        self.calls[index].approval = Approval::Requested(Arc::new(request.clone()));
        self.calls[index].decision = None;
        self.calls[index].repeats.clone_from(&request.repeats);
    }

    pub(super) fn decide(&mut self, seq: u64, decision: &Decision) {
        let Some(&index) = self.by_id.get(&decision.call) else { return };
        let call = &mut self.calls[index];
        call.approval = if decision.approved { Approval::Approved } else { Approval::Denied };
        call.decision = Some(Arc::new(decision.clone()));
        if let Some(arguments) = &decision.arguments
            && call.call.parsed_arguments().is_ok_and(|own| own != *arguments)
        {
            call.edited_from = call.signature_as_made().map(String::from);
            call.call.arguments = arguments.to_string();
            // What the person was told that it repeats was said of other arguments.
            (call.proposed_signature, call.repeats) = Default::default();
            self.edited.push(index);
        }
        // A denied call uses up its place in a list, so another try at it asks again.
        if !decision.approved {
            self.rehearsed.use_up(&call.call.id, call.signature_as_made().unwrap_or_default());
        } else if call.call.name == REHEARSAL {
            self.rehearsed.approve(seq, &call.call);
            let is_denied = |call: &&Call| call.is_open() && call.approval == Approval::Denied;
            for call in self.calls.iter().filter(is_denied) {
                self.rehearsed.use_up(&call.call.id, call.signature_as_made().unwrap_or_default());
            }
        }
        self.decided_at = seq;
    }

    pub(super) fn suspend(&mut self, id: &str) {
        if let Some(call) = self.get_mut(id).filter(|call| call.is_running()) {
            call.state = CallState::Suspended;
        }
    }

    pub(super) fn close(&mut self, event: &Event, step: u32, receipt: Arc<Receipt>) {
        let call = ToolCall::new(&*receipt.result.call, &*receipt.result.name, "");
        let index = self.enter(&call, event, step);
        if let (None, Some(signature)) = (&self.calls[index].started, &receipt.signature) {
            self.by_signature.entry(signature.clone()).or_default().push(index);
        }
        if let Some(earlier) = &receipt.replay_of {
            self.answers.entry(earlier.clone()).or_default().push(index);
        }
        let cut_short =
            receipt.result.is_error && self.under(Some(&call.id)).any(Call::can_have_acted);
        if cut_short || super::is_unsettled(&receipt) || receipt.fatal || receipt.narrowed {
            self.note_interruption(event.seq);
        }
        if let Some(witness) = &receipt.witness
            && !self.calls[index].id.is_rehearsed()
        {
            self.witnesses.insert(witness.target.clone(), index);
        }
        self.fatal |= receipt.fatal;
        let closing = Closing { receipt, seq: event.seq, time_ms: event.time_ms, settlement: None };
        self.calls[index].state = CallState::Closed(closing);
    }

    /// Applies what has become known of the call whose receipt is `doubt`. Returns whether that
    /// takes back a question.
    pub(super) fn settle(
        &mut self,
        seq: u64,
        settlement: &Settlement,
        doubt: &Arc<Receipt>,
    ) -> bool {
        let mut any_lapses = false;
        self.settled_at = seq;
        if let Some(Call { state: CallState::Closed(closing), .. }) = self.get_mut(&settlement.call)
        {
            closing.settlement = Some(settlement.clone());
            if settlement.by != Settler::Retry {
                self.note_interruption(seq);
            }
        } else if settlement.happened && settlement.by != Settler::Retry {
            self.confirmed.push(doubt.clone());
        }
        for repeat in &mut self.calls {
            if repeat.started.is_some() || repeat.repeats.as_ref() != Some(&settlement.call) {
                continue;
            }
            let lapses = match repeat.approval {
                Approval::Requested(_) => true,
                // A person who approves the repeat and says that the first happened wants both.
                Approval::Approved if settlement.by == Settler::Person => continue,
                Approval::Approved => settlement.happened,
                Approval::NotAsked | Approval::Denied => false,
            };
            if settlement.happened {
                repeat.repeats_confirmed = Some(doubt.clone());
            }
            if lapses {
                (repeat.approval, repeat.decision) = (Approval::NotAsked, None);
                any_lapses |= repeat.is_open();
            }
        }
        any_lapses
    }
}
