//! The completion authority. Every ending passes here, and its status comes from the receipts.

use adk_core::{
    EventKind, Outcome, Reason, Status, ToolError, ToolOutput,
    event::Reply,
    model::Finish,
    plugin::{Completion, Verdict},
};
use adk_internal::{lock, now_ms};
use serde_json::{Value, json};

use super::{Output, task};
use crate::{
    control::Interrupts,
    hooks::{Hooks, Steering},
    log::{Branch, Call, View},
};

/// Judges the endings that one agent proposes.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) branch: Branch<'a>,
    pub(super) steering: &'a Steering<'a>,
    pub(super) is_task: bool,
    pub(super) output: Option<&'a Output>,
    pub(super) output_key: Option<&'a str>,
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
        if ending.status == Status::Completed && reply.rejected.is_none() {
            reply.rejected = match text.trim() {
                "" => Some("[Your reply was empty. Answer, or call a tool.]".into()),
                // Servers do not always honour a request that requires a call.
                _ if self.is_task => Some(
                    "[Plain text does nothing. Call a tool, or task_complete to finish.]".into(),
                ),
                _ => match self.judge_answer(&text).await {
                    Ok(Ok(result)) => {
                        ending.result = result;
                        None
                    }
                    Ok(Err(feedback)) => Some(feedback),
                    // Nothing unchecked is logged. Resuming takes the step again.
                    Err(interruption) => return Some(interruption),
                },
            };
        }
        let rejected = reply.rejected.is_some();
        let ends = !rejected && (ending.status != Status::Completed || self.may_end().await);
        ending.text = text;
        if ends {
            self.store_answer(&ending);
        }
        self.branch.push(EventKind::Reply(reply));
        ends.then_some(ending)
    }

    /// Returns the typed result that an accepted reply has, or feedback for the model.
    async fn judge_answer(&self, text: &str) -> Result<Result<Option<Value>, String>, Outcome> {
        let read = self.output.map(|output| output.read(text).map_err(|why| retry(output, &why)));
        let result = match read.transpose() {
            Ok(result) => result,
            Err(feedback) => return Ok(Err(feedback)),
        };
        let objection = self.objection(&Completion::new(text, result.as_ref())).await?;
        Ok(objection.map_or(Ok(result), Err))
    }

    /// Puts an accepted answer into the state, with the next event.
    pub(super) fn store_answer(&self, ending: &Outcome) {
        if let Some(key) = self.output_key.filter(|_| ending.status == Status::Completed) {
            let answer = ending.result.clone().unwrap_or_else(|| ending.text.as_str().into());
            lock(&self.branch.log.staged).insert(key.into(), answer);
        }
    }

    /// Returns the feedback of the first check that rejects a completion. The error is the ending
    /// of a run that was interrupted before the checks had spoken.
    pub(super) async fn objection(
        &self,
        completion: &Completion<'_>,
    ) -> Result<Option<String>, Outcome> {
        if self.hooks.is_empty() {
            return Ok(None);
        }
        let run = self.hooks.context();
        let check = completion.check(&run, self.hooks.plugins);
        Ok(match self.interrupts.unless_interrupted(check).await? {
            Verdict::Reject(why) => Some(format!("[Your answer was not accepted: {why}]")),
            _ => None,
        })
    }

    /// Returns the ending of a Task whose `task.complete` was accepted.
    pub(super) async fn task_ending(&self) -> Option<Outcome> {
        let call = self.branch.progress(|turn| turn.completion.clone())?;
        let mut ending = task::ending(&call.parsed_arguments().ok()?);
        // That was checked before the call was accepted.
        self.complete_result(&mut ending).unwrap_or_default();
        if !self.may_end().await {
            return None;
        }
        self.store_answer(&ending);
        Some(ending)
    }

    /// Holds a Task's result to the answer's type. The summary stands in for a missing one.
    fn complete_result(&self, ending: &mut Outcome) -> Result<(), String> {
        let Some(output) = self.output.filter(|_| ending.status == Status::Completed) else {
            return Ok(());
        };
        match &ending.result {
            Some(result) => {
                output.check(result).map_err(|why| format!("Correct the result: {why}"))
            }
            None => {
                let read = output.read(&ending.text);
                ending.result = Some(read.map_err(|why| retry(output, &why))?);
                Ok(())
            }
        }
    }

    /// Puts a Task's report to the completion checks. A Task may always admit that it failed.
    pub(super) async fn complete(&self, arguments: &Value) -> Result<ToolOutput, ToolError> {
        let mut ending = task::ending(arguments);
        self.complete_result(&mut ending).map_err(ToolError::failed)?;
        if ending.status == Status::Completed {
            let objection =
                self.objection(&Completion::new(&ending.text, ending.result.as_ref())).await;
            if let Some(feedback) = objection.map_err(|ending| ToolError::suspend(ending.detail))? {
                return Err(ToolError::failed(feedback));
            }
        }
        Ok(ToolOutput::new(json!({"accepted": true})))
    }

    /// Tells whether no clarification is waiting. If so, none is accepted from now on.
    pub(super) async fn may_end(&self) -> bool {
        self.branch.id.is_some() || self.steering.try_close(self.interrupts).await
    }
}

fn retry(output: &Output, why: &str) -> String {
    format!("[Your answer was not accepted. {why}. {}]", output.demand())
}

/// Corrects a proposed ending by what the ledger shows.
pub(crate) fn by_the_evidence(branch: Branch<'_>, mut ending: Outcome) -> Outcome {
    branch.log.view(|view| {
        let in_doubt = |call: &&Call| {
            (call.is_running() && call.can_have_acted())
                || view.doubts.iter().any(|doubt| doubt.result.call == call.call.id)
        };
        let uncertain = view.ledger.under(branch.id).filter(in_doubt);
        ending.uncertain = uncertain.map(|call| call.call.id.clone()).collect();
        if ending.status == Status::Waiting {
            ending.waiting = view.ledger.waiting(branch.id).cloned().collect();
        }
        if branch.id.is_none() {
            ending.pending = view.pending().cloned().collect();
            let can_go_on = view.ready_turn().is_some()
                || (ending.status == Status::Waiting && view.ledger.has_news);
            let requests = ending.waiting.iter().chain(&ending.pending);
            let deadlines = requests.filter_map(|request| request.deadline_ms);
            // To take up a kept turn would end one that is yet to be retried or released.
            if !ending.will_retry && ending.reason != Some(Reason::Parked) {
                ending.due_ms = deadlines.chain(can_go_on.then(now_ms)).min();
            }
        }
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
        Status::Waiting => {
            ending.detail = match ending.waiting.first() {
                Some(request) => format!("a call waits for {}", request.waits_for),
                None if branch.log.view(View::awaits_settlement) => {
                    "a workflow waits until the uncertain calls are settled".into()
                }
                None => "a call has had its answer, and goes on when the turn is resumed".into(),
            };
        }
        _ => {}
    }
    ending
}
