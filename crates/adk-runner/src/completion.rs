//! The completion authority. Every ending passes here, and its status comes from the receipts.

use adk_core::{
    EventKind, Outcome, Reason, Status, StoreError,
    event::Reply,
    model::Finish,
    plugin::{Completion, Verdict},
    store::Commit,
};

use crate::{
    task::{self, COMPLETE},
    turn::Turn,
};

impl Turn<'_> {
    /// Logs a response that has no calls, and returns the ending that it amounts to, if any.
    pub(crate) async fn conclude(&self, mut reply: Reply) -> Option<Outcome> {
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
                _ if self.catalog.get(COMPLETE).is_some_and(|tool| tool.spec.name == COMPLETE) => {
                    Some(
                        "[Plain text does nothing. Call a tool, or task_complete to finish.]"
                            .into(),
                    )
                }
                _ => self.objection(&Completion::new(&text, None)).await,
            };
        }
        let rejected = reply.rejected.is_some();
        let ends = !rejected && (ending.status != Status::Completed || self.may_end());
        self.log().push(self.branch, EventKind::Reply(reply));
        ending.text = text;
        ends.then_some(ending)
    }

    /// Returns the feedback of the first check that rejects a completion.
    pub(crate) async fn objection(&self, completion: &Completion<'_>) -> Option<String> {
        if self.plugins.is_empty() {
            return None;
        }
        match self.unless_interrupted(completion.check(&self.context(), &self.plugins)).await {
            Ok(Verdict::Reject(why)) | Err(Outcome { detail: why, .. }) => {
                Some(format!("[Your answer was not accepted: {why}]"))
            }
            Ok(_) => None,
        }
    }

    /// Returns the ending of a Task whose `task.complete` was accepted.
    pub(crate) fn task_ending(&self) -> Option<Outcome> {
        let call = self.progress(|turn| turn.completion.clone())?;
        Some(task::ending(&call.parsed_arguments().ok()?))
    }

    /// Corrects a proposed ending by the evidence.
    pub(crate) fn judge(&self, mut ending: Outcome) -> Outcome {
        self.log().view(|view| {
            let calls = view.ledger.under(self.branch).map(|call| &call.call.id);
            let in_doubt = |id: &&String| view.doubts.iter().any(|doubt| doubt.result.call == **id);
            ending.uncertain = calls.filter(in_doubt).cloned().collect();
            ending.waiting = view.ledger.waiting(self.branch).cloned().collect();
            ending.usage = view.thread(self.branch).turn.usage;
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

    /// Closes what the ending leaves open, and puts the ending on disk.
    pub(crate) async fn end(&self, ending: Outcome) -> Result<Outcome, StoreError> {
        let log = self.log();
        if ending.status != Status::Waiting {
            self.close_under(self.branch, &ending.detail);
        }
        while !self.may_end() {
            self.apply_clarifications();
        }
        let outcome = self.judge(ending);
        let ended = EventKind::Ended(outcome.clone());
        match self.branch {
            None => drop(log.commit_with(Commit::Synced, || log.push(None, ended)).await?),
            // A Task that waits has not ended: its delegation is suspended instead.
            Some(_) if outcome.status == Status::Waiting => {}
            Some(_) => {
                drop(log.commit_with(Commit::Written, || log.push(self.branch, ended)).await?)
            }
        }
        Ok(outcome)
    }
}
