//! What the log says of one call.

use std::sync::{Arc, OnceLock};

use adk_core::{
    Effect, ToolCall,
    event::{ApprovalRequest, Decision, Receipt, Settlement, Started},
    json::digest,
};

use super::CallId;

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) id: CallId,
    pub(crate) call: ToolCall,
    pub(crate) branch: Option<String>,
    /// The agent whose tool it is for, as its first event names that.
    pub(crate) agent: Option<String>,
    /// The model step of its thread that it belongs to.
    pub(crate) step: u32,
    /// The position of the response that it is part of, directly or through the tool that made it.
    pub(crate) response: u64,
    pub(crate) state: CallState,
    pub(crate) approval: Approval,
    /// What ended its latest wait.
    pub(crate) decision: Option<Arc<Decision>>,
    /// The signature that it had before a person edited its arguments. `call` has the new ones.
    pub(crate) edited_from: Option<String>,
    /// The earlier call that the person was told of when they were asked.
    pub(crate) repeats: Option<String>,
    /// The receipt of that call, if it was in doubt and has turned out to have happened.
    pub(crate) repeats_confirmed: Option<Arc<Receipt>>,
    /// The note of its latest start, which outlasts the state [`CallState::Running`].
    pub(crate) started: Option<Started>,
    /// The position of its first start, or 0.
    pub(crate) started_at: u64,
    /// The position of its latest start, or 0.
    pub(crate) entered_at: u64,
    /// Whether it was entered again after being cut off. Only a success then says what happened.
    pub(crate) was_cut: bool,
    pub(super) proposed_signature: OnceLock<Option<String>>,
}

#[derive(Clone)]
pub(crate) enum CallState {
    /// It has not been dispatched.
    Proposed,
    /// It was dispatched. If that was by an earlier run, it was cut off.
    Running,
    /// It gave control back, and is to be entered again.
    Suspended,
    Closed(Closing),
}

/// How and when a call was closed.
#[derive(Clone)]
pub(crate) struct Closing {
    pub(crate) receipt: Arc<Receipt>,
    /// The position of the receipt.
    pub(crate) seq: u64,
    pub(crate) time_ms: u64,
    /// What has since become known of an effect that the receipt left in doubt.
    pub(crate) settlement: Option<Settlement>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Approval {
    NotAsked,
    Requested(Arc<ApprovalRequest>),
    Approved,
    Denied,
}

impl Call {
    pub(crate) fn closing(&self) -> Option<&Closing> {
        match &self.state {
            CallState::Closed(closing) => Some(closing),
            _ => None,
        }
    }

    pub(crate) fn receipt(&self) -> Option<&Arc<Receipt>> {
        self.closing().map(|closing| &closing.receipt)
    }

    pub(crate) fn settlement(&self) -> Option<&Settlement> {
        self.closing()?.settlement.as_ref()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.closing().is_none()
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.state, CallState::Running)
    }

    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self.state, CallState::Suspended)
    }

    /// Tells whether the call itself waits, and has had no answer.
    pub(crate) fn is_waiting(&self) -> bool {
        self.is_open() && matches!(self.approval, Approval::Requested(_))
    }

    /// Tells whether the call stopped for a person, rather than by a crash.
    pub(crate) fn is_paused(&self) -> bool {
        match self.state {
            CallState::Proposed => self.approval != Approval::NotAsked,
            CallState::Suspended => true,
            CallState::Running | CallState::Closed(_) => false,
        }
    }

    /// Tells whether the call was dispatched to a tool that can have an effect.
    pub(crate) fn can_have_acted(&self) -> bool {
        self.started.as_ref().is_some_and(|started| started.effect != Effect::ReadOnly)
    }

    /// Tells whether the call is known to have done its work.
    pub(crate) fn succeeded(&self) -> bool {
        let returned = || self.receipt().is_some_and(|receipt| !receipt.result.is_error);
        self.started.is_some() && self.settlement().map_or_else(returned, |known| known.happened)
    }

    /// Tells whether the call's effect has happened, or may have.
    pub(crate) fn may_have_effect(&self) -> bool {
        let by_receipt = |r: &Arc<Receipt>| !r.result.is_error || r.uncertain || r.partial;
        let unsettled = || self.receipt().is_none_or(by_receipt);
        self.can_have_acted() && self.settlement().map_or_else(unsettled, |known| known.happened)
    }

    /// Returns the call's signature, unless its arguments were not valid.
    pub(crate) fn signature(&self) -> Option<&str> {
        let as_proposed = || Some(digest(&self.call.name, &self.call.parsed_arguments().ok()?));
        match (&self.started, self.receipt()) {
            (Some(started), _) => Some(&started.signature),
            (None, Some(receipt)) => receipt.signature.as_deref(),
            (None, None) => self.proposed_signature.get_or_init(as_proposed).as_deref(),
        }
    }

    /// Returns the signature of the call as its maker made it.
    pub(crate) fn signature_as_made(&self) -> Option<&str> {
        self.edited_from.as_deref().or_else(|| self.signature())
    }

    /// Returns the id of the call whose idempotency key this one has.
    pub(crate) fn first_attempt(&self) -> &String {
        self.started.as_ref().and_then(|started| started.retry_of.as_ref()).unwrap_or(&self.call.id)
    }

    /// Returns the call that this one is part of: its caller, or the delegation to its Task.
    pub(super) fn parent(&self) -> Option<&str> {
        self.id.caller().or(self.branch.as_deref())
    }
}

/// Returns the id of the call whose idempotency key the call with this receipt had.
pub(crate) fn first_attempt_of(receipt: &Receipt) -> &String {
    receipt.retry_of.as_ref().unwrap_or(&receipt.result.call)
}

/// Tells whether a call may or may not have acted: it is in doubt, or failed part of the way.
pub(crate) fn is_unsettled(receipt: &Receipt) -> bool {
    receipt.in_doubt() || receipt.partial
}
