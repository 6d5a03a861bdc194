//! All that the rules may know of a call. Nothing here waits or writes.

use std::cell::OnceCell;

use adk_core::{ToolSpec, plugin::CallDecision};

use super::{
    Limits, Valid,
    repetition::{self, Repetition},
};
use crate::log::{Approval, Call, View};

/// A valid call, with the log and the run as they are when it is decided.
pub(super) struct Case<'a> {
    pub(super) view: &'a View,
    pub(super) branch: Option<&'a str>,
    pub(super) valid: &'a Valid,
    pub(super) spec: &'a ToolSpec,
    /// What the log has of the call already.
    pub(super) known: Option<&'a Call>,
    pub(super) limits: &'a Limits,
    pub(super) now: Circumstances,
    repetition: OnceCell<Repetition<'a>>,
}

/// What the rules need to know that is not in the log.
#[derive(Clone)]
pub(super) struct Circumstances {
    /// Whether the run is ending.
    pub(super) interrupted: bool,
    pub(super) caller_has_ended: bool,
    /// Whether a clarification waits to be applied.
    pub(super) steered: bool,
    pub(super) time_ms: u64,
    /// The strictest decision of the plugins.
    pub(super) plugins: CallDecision,
    /// Whether the target has just been observed again, and found unchanged.
    pub(super) renewed: bool,
}

impl<'a> Case<'a> {
    pub(super) fn new(
        view: &'a View,
        branch: Option<&'a str>,
        valid: &'a Valid,
        limits: &'a Limits,
        now: Circumstances,
    ) -> Self {
        let known = view.ledger.get(valid.id.as_str());
        let repetition = OnceCell::new();
        Self { view, branch, valid, spec: &valid.entry.spec, known, limits, now, repetition }
    }

    pub(super) fn id(&self) -> &'a str {
        self.valid.id.as_str()
    }

    /// Tells whether a model made the call, rather than a tool.
    pub(super) fn is_from_model(&self) -> bool {
        self.valid.id.caller().is_none()
    }

    pub(super) fn repetition(&self) -> Repetition<'a> {
        *self.repetition.get_or_init(|| repetition::of(self.view, self.branch, self.valid))
    }

    /// Returns the earlier call that a person was told this one repeats.
    pub(super) fn shown(&self) -> Option<&'a String> {
        self.known?.repeats.as_ref()
    }

    pub(super) fn approval(&self) -> &'a Approval {
        self.known.map_or(&Approval::NotAsked, |call| &call.approval)
    }
}
