//! How a run ended.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{event::ApprovalRequest, model::Usage};

/// How a run ended, as judged from its receipts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The verdict.
    pub status: Status,
    /// Why a run failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// A sentence for a person about why the run did not complete.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The final reply, or a Task's summary. It is empty if there was none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The typed result of a Task, an answer or a workflow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::json::exact_option")]
    pub result: Option<Value>,
    /// This turn's calls that wait: for a person, a job or a time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<ApprovalRequest>,
    /// The calls of earlier turns that were kept, and still wait.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<ApprovalRequest>,
    /// The ids of this turn's calls whose effect is uncertain or unverified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncertain: Vec<String>,
    /// The tokens of the whole turn.
    #[serde(default)]
    pub usage: Usage,
    /// When a worker is to resume the session, in milliseconds since the Unix epoch: a wait is over
    /// then, or a model is tried again. No worker continues a turn that was cancelled or parked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_ms: Option<u64>,
    /// Whether this turn has failed, and is tried again at that time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub will_retry: bool,
}

impl Outcome {
    /// Makes an outcome with only a status.
    pub fn new(status: Status) -> Self {
        Self {
            status,
            reason: None,
            detail: String::new(),
            text: String::new(),
            result: None,
            waiting: Vec::new(),
            pending: Vec::new(),
            uncertain: Vec::new(),
            usage: Usage::default(),
            due_ms: None,
            will_retry: false,
        }
    }

    /// Makes the outcome of a run that failed.
    pub fn failed(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason: Some(reason), detail: detail.into(), ..Self::new(Status::Failed) }
    }

    /// Tells whether a worker is to go on with this very turn.
    #[doc(hidden)]
    pub fn sleeps(&self) -> bool {
        self.will_retry || (self.status == Status::Waiting && self.due_ms.is_some())
    }

    /// Tells whether resuming would continue the turn, rather than report this outcome again.
    pub fn is_resumable(&self) -> bool {
        matches!(self.status, Status::Waiting | Status::Cancelled)
            || matches!(
                self.reason,
                Some(
                    Reason::ModelError
                        | Reason::InputLimit
                        | Reason::Parked
                        | Reason::Mismatch
                        | Reason::WorkflowFailed
                )
            )
    }
}

/// The verdict on a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The reply was accepted, and every effect is accounted for.
    Completed,
    /// The reply was accepted, but an effect of this turn is uncertain or unverified.
    Uncertain,
    /// The run failed, for the [`Reason`] given.
    Failed,
    /// A call waits: for a person, a job or a time.
    Waiting,
    /// The caller cancelled the run.
    Cancelled,
}

/// Why a run failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The model or its server failed.
    ModelError,
    /// The request could not be made to fit the model's input limit.
    InputLimit,
    /// The output limit cut the reply short.
    Truncated,
    /// The model refused to answer.
    Refused,
    /// The provider's content filter stopped the reply.
    Filtered,
    /// The budget of model steps ran out.
    StepBudget,
    /// The budget of tool calls ran out.
    CallBudget,
    /// The budget of tokens ran out.
    TokenBudget,
    /// The budget of time ran out.
    TimeBudget,
    /// Too many responses in a row had no valid call.
    InvalidCalls,
    /// Too many completions were rejected.
    RejectedCompletions,
    /// Too many replies were empty.
    EmptyReplies,
    /// The store failed, so this outcome is not in the log.
    Store,
    /// A plugin stopped the run.
    Plugin,
    /// A Task reported that it could not do its work.
    TaskFailed,
    /// A new turn began before this one had finished.
    Abandoned,
    /// The budget of money ran out, or the cost of a response was not known.
    CostBudget,
    /// Workers have given up on the turn. It goes on when a person resumes it.
    Parked,
    /// A message that had waited in the session's queue could not begin a turn.
    InvalidInput,
    /// The workflow that the turn ran returned an error. Resuming runs its code again, and keeps
    /// its finished steps.
    WorkflowFailed,
    /// The code or the tools of a workflow, or the agents of a team, do not fit what the turn has
    /// logged. It can be resumed once they do.
    Mismatch,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
