//! The seam through which a program observes a run and tightens its rules.
//!
//! Plugins are asked in the order in which they were added. No decision here dispatches a call or
//! rewrites history, so a plugin cannot go around the gate or make a request invalid.

mod context;
mod decision;

use async_trait::async_trait;

pub use self::{
    context::{CallContext, Completion, Draft, Incoming, RunContext, Step},
    decision::{CallDecision, ErrorDecision, InputDecision, RunDecision, StepDecision, Verdict},
};
use crate::{
    Event, ModelError, ModelResponse, Outcome, SessionKey, ToolError, ToolResult,
    pointers::for_pointers,
};

/// Observes or changes a run. Every hook does nothing by default.
///
/// A hook's future is dropped when the run is cancelled or out of time. The hooks that follow an
/// effect or an ending are dropped only on a hard stop, or after the agent's tool timeout.
#[async_trait]
#[allow(unused_variables)]
pub trait Plugin: Send + Sync {
    /// Runs on each input and each clarification, before anything recalls for it or stores it.
    ///
    /// An input that is sent again with its key is checked again, and must come out the same.
    async fn check_input(&self, input: &Incoming<'_>) -> InputDecision {
        InputDecision::Allow
    }

    /// Runs once for a new turn, before it is logged. The model sees the returned text just before
    /// the user's message, during this turn only.
    async fn recall(&self, run: &RunContext) -> Option<String> {
        None
    }

    /// Runs when a turn starts or is resumed. An input that this stops is stored, but never shown
    /// to the model.
    async fn before_run(&self, run: &RunContext) -> RunDecision {
        RunDecision::Continue
    }

    /// Runs before each model step. The first decision other than `Continue` stands.
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        StepDecision::Continue
    }

    /// Runs for each delta of a response.
    async fn on_delta(&self, run: &RunContext, draft: &Draft<'_>) {}

    /// Runs on each response before it is logged, and may change it.
    async fn after_model(&self, run: &RunContext, response: &mut ModelResponse) {}

    /// Runs when a model step fails.
    async fn on_model_error(&self, run: &RunContext, error: &ModelError) -> ErrorDecision {
        ErrorDecision::Fail
    }

    /// Runs before each valid call is dispatched, and again if the call had to wait. The strictest
    /// decision of all plugins stands.
    async fn before_tool(&self, run: &RunContext, call: &CallContext<'_>) -> CallDecision {
        CallDecision::Allow
    }

    /// Runs when a tool fails, times out or panics, before [`after_tool`](Self::after_tool).
    async fn on_tool_error(&self, run: &RunContext, call: &CallContext<'_>, error: &ToolError) {}

    /// Runs on the result of each dispatched call before it is logged, and may change its content
    /// and its images. If this does not finish, both are withheld.
    async fn after_tool(&self, run: &RunContext, call: &CallContext<'_>, result: &mut ToolResult) {}

    /// Judges a proposed ending. A rejection goes back to the model as feedback.
    async fn check_completion(&self, run: &RunContext, completion: &Completion<'_>) -> Verdict {
        Verdict::Accept
    }

    /// Sees each event of the run once it is stored, except tools' private records.
    fn on_event(&self, session: &SessionKey, event: &Event) {}

    /// Runs when a run has ended, however it ended, if [`before_run`](Self::before_run) was due.
    async fn after_run(&self, run: &RunContext, outcome: &Outcome) {}
}

for_pointers! { impl<P> Plugin:
    fn on_event(&self, session: &SessionKey, event: &Event);
    async fn check_input(&self, input: &Incoming<'_>) -> InputDecision;
    async fn recall(&self, run: &RunContext) -> Option<String>;
    async fn before_run(&self, run: &RunContext) -> RunDecision;
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision;
    async fn on_delta(&self, run: &RunContext, draft: &Draft<'_>);
    async fn after_model(&self, run: &RunContext, response: &mut ModelResponse);
    async fn on_model_error(&self, run: &RunContext, error: &ModelError) -> ErrorDecision;
    async fn before_tool(&self, run: &RunContext, call: &CallContext<'_>) -> CallDecision;
    async fn on_tool_error(&self, run: &RunContext, call: &CallContext<'_>, error: &ToolError);
    async fn after_tool(&self, run: &RunContext, call: &CallContext<'_>, result: &mut ToolResult);
    async fn check_completion(&self, run: &RunContext, completion: &Completion<'_>) -> Verdict;
    async fn after_run(&self, run: &RunContext, outcome: &Outcome);
}
