//! What a person says to a turn that has stopped.

use adk_core::event::{Decision, Settlement, Settler};

/// What a person says when a turn is resumed. If any part names a wrong call, none applies.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Resume {
    pub(crate) decisions: Vec<Decision>,
    /// The decision for every waiting call that is not named.
    pub(crate) rest: Option<bool>,
    pub(crate) settlements: Vec<Settlement>,
}

impl Resume {
    /// Resumes without deciding anything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets one waiting call run, once.
    pub fn approve(mut self, call: impl Into<String>) -> Self {
        self.decisions.push(Decision::new(call, true));
        self
    }

    /// Refuses one waiting call. The model is told.
    pub fn deny(mut self, call: impl Into<String>) -> Self {
        self.decisions.push(Decision::new(call, false));
        self
    }

    /// Approves every call that waits now and is not named otherwise.
    pub fn approve_all(self) -> Self {
        Self { rest: Some(true), ..self }
    }

    /// Denies every call that waits now and is not named otherwise.
    pub fn deny_all(self) -> Self {
        Self { rest: Some(false), ..self }
    }

    /// Says whether the effect of an uncertain or unverified call, of any turn, happened.
    ///
    /// If one of the latest turn's did not, the model is told and the turn goes on. To settle only
    /// calls of earlier turns does not resume a turn that was interrupted.
    pub fn settle(mut self, call: impl Into<String>, happened: bool) -> Self {
        self.settlements.push(Settlement::new(call, happened, Settler::Person));
        self
    }
}
