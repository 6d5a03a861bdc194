//! The counters and the open calls of one thread's latest turn.

use std::sync::Arc;

use adk_core::{
    Outcome, Reason, ToolCall,
    event::{Input, Receipt},
    model::Usage,
};

/// How far a thread's latest turn has got.
#[derive(Default)]
pub(crate) struct Progress {
    /// The turn's start and its position.
    pub(crate) input: Option<(u64, Input)>,
    /// The agent of a team that is in charge of the turn.
    pub(crate) agent: Option<String>,
    pub(crate) handoffs: u32,
    /// The number of steps at the latest handoff.
    pub(super) steps_at_handoff: Option<u32>,
    /// The accepted call that asks for a handoff, until that is logged.
    pub(crate) transfer: Option<ToolCall>,
    pub(crate) steps: u32,
    pub(crate) strikes: u32,
    pub(crate) rejections: u32,
    pub(crate) empty_replies: u32,
    pub(crate) clarifications: u32,
    /// The position of the latest clarification, or 0.
    pub(crate) steered_at: u64,
    /// The calls that count against the budget, those of Tasks included.
    pub(crate) dispatched: u32,
    /// The tokens that count against the budget. They are estimated where none were reported.
    pub(crate) tokens: u64,
    pub(crate) usage: Usage,
    /// A model that answered without a cost, which the usage therefore lacks.
    pub(crate) unpriced_model: Option<String>,
    /// The calls of the latest response, until all of them are closed.
    pub(crate) open: Vec<ToolCall>,
    /// The position at which those calls were shown to the model again, if the turn was kept.
    pub(super) shown_again_at: Option<u64>,
    /// The tools that the latest step offered, if not all that the turn began with.
    pub(crate) offered: Option<Vec<String>>,
    /// The accepted call that completes a Task.
    pub(crate) completion: Option<ToolCall>,
    pub(crate) receipts: Arc<Vec<Arc<Receipt>>>,
    /// Why the run before this one failed, if it did.
    pub(crate) resumed_after: Option<Reason>,
    pub(crate) ended: Option<Outcome>,
}

impl Progress {
    /// Returns the name of the workflow that the turn runs, if it asks no model.
    pub(crate) fn workflow(&self) -> Option<&str> {
        self.input.as_ref()?.1.workflow.as_deref()
    }
}
