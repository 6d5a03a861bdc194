//! What the log says of a conversation: its inputs and its replies.

use std::fmt;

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
    /// What the model is told before the message: of a fork, and of calls that are pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// Whether the turn goes on without a client, and a worker continues it if its run dies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detached: bool,
    /// The earlier turns whose calls go on waiting, by the positions of their inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<u64>,
    /// The kept turn that this one goes on with. Its message is then the kit's, not the user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub takes_up: Option<u64>,
    /// The workflow that the turn runs on the message, in place of asking the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// The JSON Schema that the turn's answer must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<serde_json::Value>,
}

impl Input {
    /// Makes the start of a turn, with a fresh invocation id.
    pub fn new(message: Message) -> Self {
        let invocation = adk_internal::random_id();
        let recalled = Vec::new();
        Self {
            invocation,
            message,
            key: None,
            target: None,
            recalled,
            withheld: false,
            notice: None,
            detached: false,
            kept: Vec::new(),
            takes_up: None,
            workflow: None,
            schema: None,
        }
    }
}

/// The passing of a conversation, with its history, from the event's agent to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Handoff {
    /// The agent that goes on with the turn.
    pub to: String,
    /// Whether it gets the later turns too.
    pub stays: bool,
}

impl Handoff {
    /// Makes a handoff.
    #[doc(hidden)]
    pub fn new(to: impl Into<String>, stays: bool) -> Self {
        Self { to: to.into(), stays }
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
    /// The model's name, or nothing if a plugin responded or no response could be read.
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
    /// Whether it was rejected as a tool call that could not be read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub malformed: bool,
    /// The calls whose arguments were repaired. The message has the repaired ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<Repair>,
    /// What had to be left out for the server to answer. It stays out of later requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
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
            malformed: false,
            repairs: Vec::new(),
            left_out: None,
        }
    }
}

/// A call's arguments as the model wrote them, before their repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repair {
    /// The call's id.
    pub call: String,
    /// What the model wrote.
    pub written: String,
}

impl Repair {
    /// Makes the record of a repair.
    #[doc(hidden)]
    pub fn new(call: impl Into<String>, written: impl Into<String>) -> Self {
        Self { call: call.into(), written: written.into() }
    }
}

/// What a server refused to be sent. It displays as a sentence for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The parts of the conversation so far that are no longer sent.
    pub what: Vec<Omission>,
    /// The refusal.
    pub reason: String,
}

impl LeftOut {
    /// Makes the record of a refusal that was got past.
    #[doc(hidden)]
    pub fn new(what: impl Into<Vec<Omission>>, reason: impl Into<String>) -> Self {
        Self { what: what.into(), reason: reason.into() }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.what.iter().map(|omission| match omission {
            Omission::SignedReasoning => "its earlier reasoning",
            Omission::NewPictures => "the latest pictures or files",
            Omission::Pictures => "the pictures, PDFs and sounds so far",
            Omission::UnansweredTurns => "the turns that got no answer",
            Omission::EarlierTurns => "the earlier turns",
        });
        let names = names.collect::<Vec<_>>().join(" and ");
        write!(f, "the model goes on without {names}, because {}", self.reason)
    }
}

/// A part of a conversation that can be left out of requests. The log keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Omission {
    /// Every provider's own fields, such as signed or encrypted reasoning.
    SignedReasoning,
    /// The pictures, PDFs and sounds since the model last spoke.
    NewPictures,
    /// All pictures, PDFs and sounds.
    Pictures,
    /// The turns just before this one that ended without an answer.
    UnansweredTurns,
    /// All turns before this one.
    EarlierTurns,
}
