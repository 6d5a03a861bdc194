//! The completion authority. Every ending passes here, and its status comes from the receipts.

use adk_core::{
    EventKind, Outcome, Reason, Status, StoreError, ToolError, ToolOutput,
    event::Reply,
    model::Finish,
    plugin::{Completion, Verdict},
    store::Commit,
};
use serde_json::{Value, json};

use super::task;
use crate::{control::Interrupts, hooks::Hooks, log::Branch};

/// Judges the endings that one agent proposes.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) branch: Branch<'a>,
    pub(super) is_task: bool,
    pub(super) hooks: Hooks<'a>,
    pub(super) interrupts: Interrupts<'a>,
}

impl Judge<'_> {
    /// Logs a response that has no calls, and returns the ending that it amounts to, if any.
    pub(super) async fn conclude(&self, mut reply: Reply) -> Option<Outcome> {
        let text = reply.message.text();
        let mut ending = match reply.finish {
            Finish::Stop => Outcome::new(Status::Completed),
            Finish::Length => {
                Outcome::failed(Reason::Truncated, "the reply was truncated by the output limit")
            }
            Finish::Refusal => Outcome::failed(Reason::Refused, "the model refused to answer"),
            _ => Outcome::failed(Reason::Filtered, "the provider's content filter cut the reply"),
        };
        if ending.status == Status::Completed {
            reply.rejected = match text.trim() {
                "" => Some("[Your reply was empty. Answer, or call a tool.]".into()),
                // Servers do not always honour a request that requires a call.
                _ if self.is_task => Some(
                    "[Plain text does nothing. Call a tool, or task_complete to finish.]".into(),
                ),
                _ => self.objection(&Completion::new(&text, None)).await,
            };
        }
        let rejected = reply.rejected.is_some();
        let ends = !rejected && (ending.status != Status::Completed || self.may_end());
        self.branch.push(EventKind::Reply(reply));
        ending.text = text;
        ends.then_some(ending)
    }

    /// Returns the feedback of the first check that rejects a completion.
    async fn objection(&self, completion: &Completion<'_>) -> Option<String> {
        if self.hooks.is_empty() {
            return None;
        }
        let run = self.hooks.context();
        match self.interrupts.unless_interrupted(completion.check(&run, self.hooks.plugins)).await {
            Ok(Verdict::Reject(why)) | Err(Outcome { detail: why, .. }) => {
                Some(format!("[Your answer was not accepted: {why}]"))
            }
            Ok(_) => None,
        }
    }

    /// Returns the ending of a Task whose `task.complete` was accepted.
    pub(super) fn task_ending(&self) -> Option<Outcome> {
        let call = self.branch.progress(|turn| turn.completion.clone())?;
        Some(task::ending(&call.parsed_arguments().ok()?)).filter(|_| self.may_end())
    }

    /// Puts a Task's report to the completion checks. A Task may always admit that it failed.
    pub(super) async fn complete(&self, arguments: &Value) -> Result<ToolOutput, ToolError> {
        let ending = task::ending(arguments);
        let completion = Completion::new(&ending.text, ending.result.as_ref());
        if ending.status == Status::Completed
            && let Some(feedback) = self.objection(&completion).await
        {
            return Err(ToolError::failed(feedback));
        }
        Ok(ToolOutput::new(json!({"accepted": true})))
    }

    /// Tells whether no clarification is waiting. If so, none is accepted from now on.
    pub(super) fn may_end(&self) -> bool {
        self.branch.id.is_some() || self.interrupts.handle.try_seal()
    }

    /// Puts an ending on disk.
    pub(super) async fn record(&self, ending: Outcome) -> Result<Outcome, StoreError> {
        let outcome = by_the_evidence(self.branch, ending);
        let commit = match self.branch.id {
            None => Commit::Synced,
            // A Task that waits has not ended: its delegation is suspended instead.
            Some(_) if outcome.status == Status::Waiting => return Ok(outcome),
            Some(_) => Commit::Written,
        };
        let ended = EventKind::Ended(outcome.clone());
        self.branch.log.commit_with(commit, || self.branch.push(ended)).await?;
        Ok(outcome)
    }
}

/// Corrects a proposed ending by what the ledger shows.
pub(crate) fn by_the_evidence(branch: Branch<'_>, mut ending: Outcome) -> Outcome {
    branch.log.view(|view| {
        let calls = view.ledger.under(branch.id).map(|call| &call.call.id);
        let in_doubt = |id: &&String| view.doubts.iter().any(|doubt| doubt.result.call == **id);
        ending.uncertain = calls.filter(in_doubt).cloned().collect();
        ending.waiting = view.ledger.waiting(branch.id).cloned().collect();
        ending.usage = view.thread(branch.id).turn.usage;
    });
    match ending.status {
        Status::Completed | Status::Uncertain if ending.uncertain.is_empty() => {
            (ending.status, ending.detail) = (Status::Completed, String::new());
        }
        Status::Completed | Status::Uncertain => {
            let calls = ending.uncertain.join(", ");
            ending.status = Status::Uncertain;
            ending.detail = format!("it is not known whether these calls took effect: {calls}");
        }
        Status::Waiting => ending.detail = "a call waits for approval".into(),
        _ => {}
    }
    ending
}
