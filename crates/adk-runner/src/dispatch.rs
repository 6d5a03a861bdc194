//! Runs an admitted call, and turns how it ended into a receipt.

use std::sync::Arc;

use adk_core::{
    Effect, EventKind, State, StoreError, Tool, ToolCall, ToolError, ToolOutput, ToolResult,
    event::{ApprovalRequest, CallStatus, Receipt, Settlement, Settler, Suspension, Witness},
    internal::too_deep,
    tool::{ReadBack, ToolErrorKind},
};
use tracing::Instrument;

use crate::{
    bridge::Entrance,
    catalog::{Action, Entry},
    control::Phase,
    gate::{Admitted, CANNOT_WAIT, Valid, target_of},
    receipts::weigh,
    spans,
    supervisor::Cut,
    text::{self, annotate, json_size},
    turn::Turn,
};

/// The most that is kept of one result, as JSON, and again of its pictures.
const MAX_RESULT_BYTES: usize = 32 << 20;

/// How a call came back, or why it did not.
type Return = Result<Result<ToolOutput, ToolError>, Cut>;

impl Turn<'_> {
    pub(crate) async fn dispatch(&self, admitted: Admitted) -> Result<(), StoreError> {
        let valid = admitted.valid();
        let span = spans::tool(&valid.call);
        let (returned, state) = self.perform(&admitted).instrument(span.clone()).await?;
        spans::tool_ended(span, &returned);
        match returned {
            Ok(Err(pause)) if pause.kind() == ToolErrorKind::Suspended => match self.can_wait() {
                true => self.suspend(&valid.call, pause.message(), state),
                false => self.finish(valid, Ok(Err(ToolError::failed(CANNOT_WAIT))), state).await,
            },
            returned => self.finish(valid, returned, state).await,
        }
        Ok(())
    }

    async fn perform(&self, admitted: &Admitted) -> Result<(Return, State), StoreError> {
        let Valid { call, entry, arguments, .. } = admitted.valid();
        Ok(match &entry.action {
            Action::Tool(tool) => {
                let (tool, arguments) = (self.stand_in(tool), arguments.clone());
                let entrance = self.progress(|turn| {
                    Entrance::call(
                        call,
                        &entry.spec,
                        admitted.is_resumed(),
                        turn.offered.as_deref(),
                    )
                });
                let work = |context| async move { tool.call(arguments, context).await };
                self.supervise(entrance, work).await
            }
            Action::Delegate(specialist) => {
                (Ok(self.delegate(specialist, &call.id, arguments).await?), State::new())
            }
            Action::Complete => (Ok(self.complete(arguments).await), State::new()),
        })
    }

    fn suspend(&self, call: &ToolCall, question: &str, mut state: State) {
        let log = self.log();
        if log.view(|view| view.ledger.waiting(Some(&call.id)).next().is_none()) {
            let request = ApprovalRequest::new(call.clone(), question);
            log.push(self.branch, EventKind::ApprovalRequested(request));
        }
        state.retain(|_, value| !too_deep(value));
        log.push_with(self.branch, EventKind::Suspended(Suspension::new(&*call.id)), state);
    }

    async fn finish(&self, valid: &Valid, returned: Return, mut state: State) {
        let Valid { call, entry, .. } = valid;
        let may_look = !matches!(returned, Err(Cut::Stuck));
        let (mut receipt, error) = first_receipt(valid, returned);
        receipt.uncertain |= error.is_some()
            && entry.spec.effect != Effect::ReadOnly
            && self.call(&call.id).is_some_and(|known| known.was_cut);
        if may_look
            && (receipt.uncertain || error.is_none())
            && let Some(found) = self.read_back(entry, call).await
        {
            weigh(&mut receipt, found);
        }
        if !self.guards.is_empty() {
            let shown = self.show_plugins(valid, receipt.result.clone(), error.as_ref());
            // A plugin that did not finish may have been about to remove a secret.
            let withheld = "The result is withheld, because a plugin did not finish with it.";
            let shown = self.unless_stuck(shown).await;
            (receipt.result.content, receipt.result.images) =
                shown.map_or_else(|| (withheld.into(), Vec::new()), |r| (r.content, r.images));
        }
        make_storable(&mut receipt.result, &mut state);

        let settles = entry.spec.effect == Effect::Idempotent
            && !receipt.result.is_error
            && !receipt.in_doubt();
        self.close(receipt, state);
        if settles {
            self.settle_earlier_attempts(&valid.signature);
        }
    }

    async fn show_plugins(
        &self,
        valid: &Valid,
        mut result: ToolResult,
        error: Option<&ToolError>,
    ) -> ToolResult {
        let (run, context) = (self.context(), self.call_context(valid));
        for plugin in &self.guards {
            if let Some(error) = error {
                plugin.on_tool_error(&run, &context, error).await;
            }
            plugin.after_tool(&run, &context, &mut result).await;
        }
        result
    }

    fn settle_earlier_attempts(&self, signature: &str) {
        let attempts: Vec<String> = self.log().view(|view| {
            let same = view.doubts.iter().filter(|d| d.signature.as_deref() == Some(signature));
            same.map(|doubt| doubt.result.call.clone()).collect()
        });
        for call in attempts {
            self.log().push(None, EventKind::Settled(Settlement::new(call, true, Settler::Retry)));
        }
    }

    /// Asks the tool whether a call's effect is there. Returns nothing if it has no read-back.
    pub(crate) async fn read_back(&self, entry: &Entry, call: &ToolCall) -> Option<ReadBack> {
        let Action::Tool(tool) = &entry.action else { return None };
        if !entry.spec.read_back || entry.spec.effect == Effect::ReadOnly {
            return None;
        }
        if self.scope.handle.phase() >= Phase::Stopped {
            return Some(ReadBack::Unknown);
        }
        let (tool, arguments) = (self.stand_in(tool), call.parsed_arguments().ok()?);
        let look = |context| async move { tool.read_back(arguments, context).await };
        let (found, _) = self.supervise(Entrance::look(call, &entry.spec), look).await;
        Some(found.unwrap_or(ReadBack::Unknown))
    }

    /// Returns the tool, or what takes its place in a trial.
    fn stand_in(&self, tool: &Arc<dyn Tool>) -> Arc<dyn Tool> {
        self.scope.session.fixtures.as_ref().map_or_else(|| tool.clone(), |f| f.freeze(tool))
    }
}

fn first_receipt(valid: &Valid, returned: Return) -> (Receipt, Option<ToolError>) {
    let Valid { call, entry, arguments, .. } = valid;
    let (status, error) = match returned {
        Ok(Ok(output)) => {
            let mut receipt =
                Receipt::new(CallStatus::Returned, ToolResult::new(call, output.content));
            receipt.result.images = output.images;
            let observed = target_of(&entry.spec, arguments).filter(|_| entry.spec.observes);
            receipt.witness = observed.map(|target| {
                Witness::new(
                    target,
                    &serde_json::json!([receipt.result.content, receipt.result.images]),
                )
            });
            return (receipt, None);
        }
        Ok(Err(error)) => (CallStatus::Error, error),
        Err(cut) => (CallStatus::Interrupted, ToolError::uncertain(cut)),
    };
    let mut receipt = Receipt::new(status, ToolResult::error(call, error.message()));
    receipt.uncertain =
        error.kind() == ToolErrorKind::Uncertain && entry.spec.effect != Effect::ReadOnly;
    receipt.fatal = error.kind() == ToolErrorKind::Fatal;
    (receipt, Some(error))
}

/// The effect has happened by now, so a result that the log cannot take is cut, never refused.
fn make_storable(result: &mut ToolResult, state: &mut State) {
    let mut notices = Vec::new();
    if result.images.iter().map(|image| image.base64.len()).sum::<usize>() > MAX_RESULT_BYTES {
        result.images.clear();
        notices.push("Its pictures were over 32 MiB, and were left out.");
    }
    let keys = state.len();
    state.retain(|_, value| !too_deep(value) && json_size(value) <= MAX_RESULT_BYTES);
    if state.len() < keys {
        notices.push("A value that it set in the state was too large or too deep to be stored.");
    }
    if json_size(&result.content) > MAX_RESULT_BYTES
        && let Some(cut) = text::head_and_tail(&result.text(), MAX_RESULT_BYTES / 4)
    {
        result.content = cut.into();
    }
    if !notices.is_empty() {
        annotate(&mut result.content, "notice", notices.join(" "));
    }
}
