//! What has become of each call of one turn.

use std::{collections::HashMap, sync::Arc};

use adk_core::{
    Event, ToolCall,
    event::{ApprovalRequest, Decision, Receipt, Settlement, Settler, Started},
};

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

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) call: ToolCall,
    pub(crate) branch: Option<String>,
    /// The model step of its thread that it belongs to.
    pub(crate) step: u32,
    pub(crate) approval: Approval,
    /// The call in doubt that the person was told of when they were asked.
    pub(crate) repeats: Option<String>,
    /// Whether that call has since turned out to have happened, so that this one is not needed.
    pub(crate) moot: bool,
    pub(crate) started: Option<Started>,
    pub(crate) suspended: bool,
    /// Whether it was entered again after being cut off. Only a success then says what happened.
    pub(crate) was_cut: bool,
    pub(crate) receipt: Option<Arc<Receipt>>,
    /// The position and the time of the receipt.
    pub(crate) closed_at: (u64, u64),
    /// Whether the effect happened, if that was in doubt and is now known.
    pub(crate) settled: Option<bool>,
    /// Whether that is known from a person or a read-back, so that the model never saw it finish.
    pub(crate) settled_late: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Approval {
    None,
    Requested(ApprovalRequest),
    Approved,
    Denied,
}

impl Call {
    /// Returns the id of the tool call that made this one. The id of such a call ends in `.key`.
    pub(crate) fn caller(id: &str) -> Option<&str> {
        id.rsplit_once('.').map(|(caller, _)| caller)
    }

    /// Tells whether the gate made the call, to observe a target once more.
    pub(crate) fn is_second_look(id: &str) -> bool {
        id.contains(".~")
    }

    /// Returns the id of the call whose idempotency key this one has.
    pub(crate) fn first_attempt(&self) -> &String {
        self.started.as_ref().and_then(|started| started.retry_of.as_ref()).unwrap_or(&self.call.id)
    }

    /// Returns the call that this one is part of: its caller, or the delegation to its Task.
    fn parent(&self) -> Option<&str> {
        Self::caller(&self.call.id).or(self.branch.as_deref())
    }

    /// Tells whether the call stopped for a person, rather than by a crash.
    pub(crate) fn is_paused(&self) -> bool {
        self.suspended || (self.started.is_none() && self.approval != Approval::None)
    }

    /// Tells whether the call is known to have done its work.
    pub(crate) fn succeeded(&self) -> bool {
        let returned = || self.receipt.as_ref().is_some_and(|r| !r.result.is_error);
        self.started.is_some() && self.settled.unwrap_or_else(returned)
    }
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
            Approval::Requested(request) if call.receipt.is_none() => Some(request),
            _ => None,
        })
    }

    /// Tells whether entering a suspended call again would get it no further.
    pub(crate) fn only_waits(&self, id: &str) -> bool {
        let decided = |call: &Call| {
            call.receipt.is_none()
                && (call.moot || matches!(call.approval, Approval::Approved | Approval::Denied))
        };
        self.get(id).is_some_and(|call| call.suspended)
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
                call: call.clone(),
                branch: branch.map(Into::into),
                step,
                approval: Approval::None,
                repeats: None,
                moot: false,
                started: None,
                suspended: false,
                was_cut: false,
                receipt: None,
                closed_at: (0, 0),
                settled: None,
                settled_late: false,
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
        call.was_cut |= !first && !call.suspended;
        call.suspended = false;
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
        if let Some(call) = self.get_mut(&decision.call) {
            call.approval = if decision.approved { Approval::Approved } else { Approval::Denied };
        }
    }

    pub(super) fn suspend(&mut self, id: &str) {
        if let Some(call) = self.get_mut(id) {
            call.suspended = true;
        }
    }

    pub(super) fn close(&mut self, event: &Event, step: u32, receipt: Arc<Receipt>) {
        let call = ToolCall::new(&*receipt.result.call, &*receipt.result.name, "");
        let index = self.enter(&call, event.branch.as_deref(), step);
        if let Some(witness) = &receipt.witness {
            self.witnesses.insert(witness.target.clone(), index);
        }
        self.fatal |= receipt.fatal;
        self.calls[index].closed_at = (event.seq, event.time_ms);
        self.calls[index].receipt = Some(receipt);
    }

    pub(super) fn settle(&mut self, settlement: &Settlement) {
        if let Some(call) = self.get_mut(&settlement.call) {
            call.settled = Some(settlement.happened);
            call.settled_late = settlement.by != Settler::Retry;
        }
        for repeat in &mut self.calls {
            if repeat.started.is_some() || repeat.repeats.as_ref() != Some(&settlement.call) {
                continue;
            }
            let undecided = matches!(repeat.approval, Approval::Requested(_));
            if settlement.happened {
                // A person who approves the repeat and says that the first happened wants both.
                repeat.moot = undecided || settlement.by != Settler::Person;
            } else if undecided {
                repeat.approval = Approval::None;
            }
        }
    }
}
