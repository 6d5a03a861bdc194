//! What the log says of a pause: what a call waits for, and who answered.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::ToolCall;

/// A call that waits: for a person's approval, or for whatever [`waits_for`](Self::waits_for) says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The call, with the arguments that an approval covers.
    pub call: ToolCall,
    /// Why a person is asked, the question, or what the job is.
    pub reason: String,
    /// The earlier call that this one may repeat. An approval covers no doubt that arises later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<String>,
    /// What ends the wait.
    #[serde(default, skip_serializing_if = "Wait::is_approval")]
    pub waits_for: Wait,
    /// The JSON Schema of a question's answer, or of the arguments if an approval may edit them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::json::exact_option")]
    pub schema: Option<Value>,
    /// When the wait ends by itself, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
}

impl ApprovalRequest {
    /// Makes a request for an approval.
    pub fn new(call: ToolCall, reason: impl Into<String>) -> Self {
        Self {
            call,
            reason: reason.into(),
            repeats: None,
            waits_for: Wait::Approval,
            schema: None,
            deadline_ms: None,
        }
    }
}

/// What a paused call waits for. It displays as the words that follow "waits for".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wait {
    /// A person's yes or no.
    #[default]
    Approval,
    /// A person's answer to a question.
    Answer,
    /// The result of a job that a tool has started.
    Job,
    /// A time.
    Time,
}

impl Wait {
    fn is_approval(&self) -> bool {
        *self == Self::Approval
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Approval => "approval",
            Self::Answer => "an answer",
            Self::Job => "a job's result",
            Self::Time => "its time",
        })
    }
}

/// What ends the wait of an [`ApprovalRequest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The call's id.
    pub call: String,
    /// Whether it may go on.
    pub approved: bool,
    /// Why. The model is told the reason for a denial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The arguments with which the call is approved, in place of its own.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub arguments: Option<Value>,
    /// The answer to a question, or the result of a job.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub answer: Option<Value>,
    /// Who decided, as the program named them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Whether nobody decided, and the deadline came.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
}

impl Decision {
    /// Makes a plain yes or no.
    pub fn new(call: impl Into<String>, approved: bool) -> Self {
        Self {
            call: call.into(),
            approved,
            reason: None,
            arguments: None,
            answer: None,
            by: None,
            expired: false,
        }
    }

    /// Tells whether this logged decision is `sent`, whoever made it and for whatever reason.
    #[doc(hidden)]
    pub fn says_the_same_as(&self, sent: &Self) -> bool {
        (&self.call, self.approved, &self.arguments, &self.answer)
            == (&sent.call, sent.approved, &sent.arguments, &sent.answer)
    }
}

/// Reads a field whose `null` is a value, and not its absence.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    crate::json::exact_value(deserializer).map(Some)
}

/// A standing approval of a tool's calls, or its withdrawal. It replaces the one before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allowance {
    /// The tool's name.
    pub tool: String,
    /// How long it lasts.
    pub covers: Coverage,
    /// Who said so, as the program named them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl Allowance {
    /// Makes a standing approval, or a withdrawal.
    pub fn new(tool: impl Into<String>, covers: Coverage) -> Self {
        Self { tool: tool.into(), covers, by: None }
    }
}

/// How long an [`Allowance`] lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coverage {
    /// Until the user's next message.
    Turn,
    /// Until it is withdrawn.
    Session,
    /// It is withdrawn.
    Nothing,
}
