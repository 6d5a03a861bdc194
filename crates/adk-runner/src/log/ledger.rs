//! What has become of each call of one turn.

use std::{collections::HashMap, sync::Arc};

use adk_core::{
    Event, ToolCall,
    event::{ApprovalRequest, Decision, Receipt, Settlement, Settler, Started},
};

use super::{Approval, Call, CallId, CallState, call::Closing};

/// The calls of one turn, in the order in which the log first names them. A call comes after the
/// call that it belongs to.
#[derive(Default)]
pub(crate) struct Ledger {
    calls: Vec<Call>,
    by_id: HashMap<String, usize>,
    by_signature: HashMap<String, Vec<usize>>,
    /// The latest observation of each target, until a call uses it up.
    witnesses: HashMap<String, usize>,
    /// Whether a tool has failed in a way that cannot be corrected.
    pub(crate) fatal: bool,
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
            Approval::Requested(request) if call.is_open() => Some(request),
            _ => None,
        })
    }

    /// Tells whether entering a suspended call again would get it no further.
    pub(crate) fn only_waits(&self, id: &str) -> bool {
        let decided = |call: &Call| {
            call.is_open() && !matches!(call.approval, Approval::NotAsked | Approval::Requested(_))
        };
        self.get(id).is_some_and(Call::is_suspended)
            && self.waiting(Some(id)).next().is_some()
            && !self.under(Some(id)).any(decided)
    }

    /// Returns the dispatched calls with this signature, oldest first.
    pub(crate) fn dispatched(&self, signature: &str) -> impl DoubleEndedIterator<Item = &Call> {
        self.by_signature.get(signature).into_iter().flatten().map(|index| &self.calls[*index])
    }

    /// Returns the call whose observation of `target` has not been used yet.
    pub(crate) fn observer(&self, target: &str) -> Option<&Call> {
        self.calls.get(*self.witnesses.get(target)?)
    }

    /// Returns the call's index, adding the call if it is new.
    pub(super) fn enter(&mut self, call: &ToolCall, branch: Option<&str>, step: u32) -> usize {
        *self.by_id.entry(call.id.clone()).or_insert_with(|| {
            self.calls.push(Call {
                id: CallId::stored(&call.id),
                call: call.clone(),
                branch: branch.map(Into::into),
                step,
                state: CallState::Proposed,
                approval: Approval::NotAsked,
                repeats: None,
                started: None,
                was_cut: false,
            });
            self.calls.len() - 1
        })
    }

    /// Returns whether this is the call's first start.
    pub(super) fn start(&mut self, event: &Event, step: u32, started: &Started) -> bool {
        let index = self.enter(&started.call, event.branch.as_deref(), step);
        if let Some(target) = &started.witnessed {
            self.witnesses.remove(target);
        }
        let call = &mut self.calls[index];
        let first = call.started.replace(started.clone()).is_none();
        call.was_cut |= call.is_running();
        if call.is_open() {
            call.state = CallState::Running;
        }
        if first {
            self.by_signature.entry(started.signature.clone()).or_default().push(index);
        }
        first
    }

    pub(super) fn request(&mut self, branch: Option<&str>, step: u32, request: &ApprovalRequest) {
        let index = self.enter(&request.call, branch, step);
        self.calls[index].approval = Approval::Requested(request.clone());
        self.calls[index].repeats.clone_from(&request.repeats);
    }

    pub(super) fn decide(&mut self, decision: &Decision) {
        if let Some(call) = self.get_mut(&decision.call)
            && !(decision.approved && call.approval == Approval::Needless)
        {
            call.approval = if decision.approved { Approval::Approved } else { Approval::Denied };
        }
    }

    pub(super) fn suspend(&mut self, id: &str) {
        if let Some(call) = self.get_mut(id).filter(|call| call.is_running()) {
            call.state = CallState::Suspended;
        }
    }

    pub(super) fn close(&mut self, event: &Event, step: u32, receipt: Arc<Receipt>) {
        let call = ToolCall::new(&*receipt.result.call, &*receipt.result.name, "");
        let index = self.enter(&call, event.branch.as_deref(), step);
        if let Some(witness) = &receipt.witness {
            self.witnesses.insert(witness.target.clone(), index);
        }
        self.fatal |= receipt.fatal;
        let closing = Closing { receipt, seq: event.seq, time_ms: event.time_ms, settlement: None };
        self.calls[index].state = CallState::Closed(closing);
    }

    pub(super) fn settle(&mut self, settlement: &Settlement) {
        if let Some(Call { state: CallState::Closed(closing), .. }) = self.get_mut(&settlement.call)
        {
            closing.settlement = Some(settlement.clone());
        }
        for repeat in &mut self.calls {
            if repeat.started.is_some() || repeat.repeats.as_ref() != Some(&settlement.call) {
                continue;
            }
            repeat.approval = match (&repeat.approval, settlement.happened) {
                (Approval::Requested(_), true) => Approval::Needless,
                (Approval::Requested(_), false) => Approval::NotAsked,
                // A person who approves the repeat and says that the first happened wants both.
                (Approval::Approved, true) if settlement.by != Settler::Person => {
                    Approval::Needless
                }
                _ => continue,
            };
        }
    }
}
