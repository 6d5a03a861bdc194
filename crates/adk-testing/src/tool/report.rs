//! What a tested call did, as its events tell it.

use std::collections::BTreeMap;

use adk_core::{
    Event, EventKind, Outcome, State, ToolCall, ToolError, ToolOutput,
    event::{ApprovalRequest, CallStatus, Receipt},
    file::Bytes,
};
use adk_runner::{Run, RunError, RunEvent, Session};
use futures_util::StreamExt;

/// What the call of a [`ToolTest`](super::ToolTest) did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolReport {
    /// What the tool returned. If the script had no answer for a wait, that is an error of the kind
    /// [`Suspended`](adk_core::tool::ToolErrorKind::Suspended). Arguments that the gate refused are a
    /// failure, and a panic or a timeout is uncertain.
    pub result: Result<ToolOutput, ToolError>,
    /// The keys of the state that the call has set. `temp:` keys are never stored, and so not here.
    pub state: State,
    /// What the call waited for, in order: confirmations, questions, approvals, jobs and sleeps. The
    /// `reason` of each is its text.
    pub asked: Vec<ApprovalRequest>,
    /// The inner calls that ran, in order.
    pub calls: Vec<ToolCall>,
    /// The reports of progress, from every time that the tool was entered.
    pub progress: Vec<String>,
    /// The session's files afterwards, by name.
    pub files: BTreeMap<String, Bytes>,
}

#[derive(Default)]
pub(super) struct Observer {
    /// The id of the tested call.
    call: String,
    receipt: Option<Receipt>,
    state: State,
    asked: Vec<ApprovalRequest>,
    calls: Vec<ToolCall>,
    progress: Vec<String>,
}

impl Observer {
    pub(super) async fn watch(&mut self, mut run: Run) -> Result<Outcome, RunError> {
        let mut outcome = None;
        while let Some(event) = run.next().await {
            let event = event?;
            outcome = event.outcome().cloned();
            match event {
                RunEvent::Event(event) => self.note(&event),
                RunEvent::Progress { text, .. } => self.progress.push(text),
                _ => {}
            }
        }
        outcome.ok_or(RunError::Aborted)
    }

    fn note(&mut self, event: &Event) {
        match &event.kind {
            // Its state is the test's own.
            EventKind::Input(_) => return,
            EventKind::Reply(reply) => {
                if let Some(call) = reply.message.calls().next() {
                    self.call.clone_from(&call.id);
                }
            }
            EventKind::Started(started) => {
                let call = &started.call;
                if call.id != self.call && self.calls.iter().all(|known| known.id != call.id) {
                    self.calls.push(call.clone());
                }
            }
            EventKind::ApprovalRequested(request) => self.asked.push(request.clone()),
            EventKind::Receipt(receipt) if receipt.result.call == self.call => {
                self.receipt = Some(receipt.clone());
            }
            _ => {}
        }
        self.state.extend(event.state().clone());
    }

    pub(super) async fn report(
        self,
        session: &Session,
        returned: Option<Result<ToolOutput, ToolError>>,
    ) -> Result<ToolReport, RunError> {
        let Self { receipt, state, asked, calls, progress, call: _ } = self;
        let result = match (returned, receipt) {
            (Some(result), _) => result,
            (None, Some(receipt)) => Err(error_of(&receipt)),
            (None, None) => return Err(RunError::Aborted),
        };
        let mut files = BTreeMap::new();
        for file in session.files().await?.list() {
            files.insert(file.name().to_owned(), session.read_file(file).await?);
        }
        Ok(ToolReport { result, state, asked, calls, progress, files })
    }
}

/// Says why a call was closed although its tool did not return.
fn error_of(receipt: &Receipt) -> ToolError {
    let message =
        receipt.result.content["error"].as_str().map_or(receipt.result.text(), Into::into);
    match receipt.status {
        CallStatus::Interrupted => ToolError::uncertain(message),
        _ => ToolError::failed(message),
    }
}
