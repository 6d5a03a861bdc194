//! What the log says of a conversation: its inputs, its replies and its window.

use serde::{Deserialize, Serialize};

use crate::{
    Message,
    model::{Finish, TokenCount, Usage},
};

/// The start of a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// An identifier of the turn that is unique across sessions.
    pub invocation: String,
    /// What the user said.
    pub message: Message,
    /// The caller's idempotency key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The one target that this turn's calls may act on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// What plugins recalled. The model sees it during this turn only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recalled: Vec<String>,
    /// Whether plugins did not let the turn begin. Later turns then do not show it to the model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl Input {
    /// Makes the start of a turn, with a fresh invocation id.
    pub fn new(message: Message) -> Self {
        let invocation = crate::internal::random_id();
        Self { invocation, message, key: None, target: None, recalled: Vec::new(), withheld: false }
    }
}

/// Words that the owner added to a running turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clarification {
    /// The words.
    pub text: String,
}

impl Clarification {
    /// Makes a clarification.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }
}

/// One response of the model, with the metrics of its step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said.
    pub message: Message,
    /// Why it stopped.
    pub finish: Finish,
    /// The model's name, or nothing if a plugin responded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The tokens that the server reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The size at which the request was admitted, and how that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admitted: Option<TokenCount>,
    /// How long the step took.
    #[serde(default)]
    pub duration_ms: u64,
    /// The tools that the step offered, if they were fewer than all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered: Option<Vec<String>>,
    /// The feedback with which this draft was rejected. Later requests show only the feedback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected: Option<String>,
}

impl Reply {
    /// Makes a reply without metrics.
    pub fn new(message: Message, finish: Finish) -> Self {
        Self {
            message,
            finish,
            model: None,
            usage: None,
            admitted: None,
            duration_ms: 0,
            offered: None,
            rejected: None,
        }
    }
}

/// The part of the log that the model sees from now on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// The position of the first input that is shown, or 0 for all of them.
    pub anchor: u64,
    /// The characters that are shown of each result of the current turn, if they had to be cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_chars: Option<usize>,
    /// The calls of earlier turns that were in doubt when the anchor moved, as the model is told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
}

impl Window {
    /// Makes a window.
    pub fn new(anchor: u64, result_chars: Option<usize>) -> Self {
        Self { anchor, result_chars, doubts: Vec::new() }
    }
}
