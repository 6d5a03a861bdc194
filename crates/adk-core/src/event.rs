//! The entries of a session's log. Their JSON form is the stored format.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Effect, Message, Outcome, Part, Scope, State, StoreError, ToolCall, ToolResult,
    internal::now_ms,
    json::{MAX_DEPTH, too_deep},
    model::{Finish, TokenCount, Usage},
};

/// One entry of the append-only log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The position in the session's log. Positions start at 1 and have no gaps.
    pub seq: u64,
    /// When the event was made, in milliseconds since the Unix epoch.
    pub time_ms: u64,
    /// The id of the call that delegated to the Task in which this happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    #[serde(default, skip_serializing_if = "State::is_empty")]
    state: State,
}

impl Event {
    /// Makes an event for position `seq`, dated now.
    pub fn new(seq: u64, kind: EventKind) -> Self {
        Self { seq, time_ms: now_ms(), branch: None, kind, state: State::new() }
    }

    /// Sets the state that is written together with the event. `temp:` keys are dropped.
    pub fn with_state(mut self, mut state: State) -> Self {
        state.retain(|key, _| Scope::of(key) != Scope::Temp);
        self.state = state;
        self
    }

    /// Returns the state that is written together with the event.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Returns the topic under which a store indexes the event, if it has one.
    pub fn topic(&self) -> Option<Topic> {
        match &self.kind {
            EventKind::Input(Input { key: Some(key), .. }) => Some(Topic::input(key)),
            EventKind::Receipt(receipt) if receipt.in_doubt() => Some(Topic::doubts()),
            EventKind::Settled(_) => Some(Topic::doubts()),
            EventKind::Window(_) if self.branch.is_none() => Some(Topic::window()),
            EventKind::Record(record) => Some(Topic::journal(self.branch.as_deref(), &record.tool)),
            _ => None,
        }
    }

    /// Tells whether the event is a tool's private record, which only that tool and exports see.
    pub fn is_private(&self) -> bool {
        matches!(self.kind, EventKind::Record(_))
    }

    /// Refuses an event that could be written but not read back. Stores call this on append.
    pub fn check(&self) -> Result<(), StoreError> {
        let deep_message = |message: &Message| {
            message.parts().iter().any(|part| match part {
                Part::Opaque(opaque) => too_deep(&opaque.data),
                Part::Result(result) => too_deep(&result.content),
                _ => false,
            })
        };
        let deep = match &self.kind {
            EventKind::Input(input) => deep_message(&input.message),
            EventKind::Reply(reply) => deep_message(&reply.message),
            EventKind::Receipt(receipt) => too_deep(&receipt.result.content),
            EventKind::Record(record) => too_deep(&record.data),
            EventKind::Ended(outcome) => outcome.result.as_ref().is_some_and(too_deep),
            _ => false,
        };
        if deep || self.state.values().any(too_deep) {
            return Err(StoreError::Invalid(format!("a value nests more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }
}

/// A name under which related events can be read without reading the whole log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic(String);

impl Topic {
    /// The input that carried this idempotency key.
    #[doc(hidden)]
    pub fn input(key: &str) -> Self {
        Self(format!("input:{key}"))
    }

    /// The receipts that left an effect in doubt, and their settlements.
    pub fn doubts() -> Self {
        Self("doubts".into())
    }

    /// The moves of the window.
    #[doc(hidden)]
    pub fn window() -> Self {
        Self("window".into())
    }

    /// The private records of one tool in one branch.
    #[doc(hidden)]
    pub fn journal(branch: Option<&str>, tool: &str) -> Self {
        Self(format!("journal:{}:{tool}", branch.unwrap_or_default()))
    }

    /// Returns the name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What an [`Event`] records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A turn began.
    Input(Input),
    /// The owner added a clarification to the running turn.
    Steered(Clarification),
    /// The model, or a plugin in its place, responded.
    Reply(Reply),
    /// A call is about to be dispatched.
    Started(Started),
    /// A call needs a person's decision.
    ApprovalRequested(ApprovalRequest),
    /// A person decided.
    Decided(Decision),
    /// A started call returned control, to be entered again later.
    Suspended(Suspension),
    /// A call was closed. Each call is closed once.
    Receipt(Receipt),
    /// It became known whether an effect in doubt happened.
    Settled(Settlement),
    /// A tool wrote to its journal.
    Record(Record),
    /// The window moved.
    Window(Window),
    /// A run took up a turn that had stopped.
    Resumed,
    /// A run ended.
    Ended(Outcome),
    /// Nothing happened but the event's change of state.
    State,
}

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
}

impl Input {
    /// Makes the start of a turn, with a fresh invocation id.
    pub fn new(message: Message) -> Self {
        let invocation = crate::internal::random_id();
        Self { invocation, message, key: None, target: None, recalled: Vec::new() }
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

/// The note that precedes a dispatch. For a call that can have an effect, it is on disk first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Started {
    /// The call.
    pub call: ToolCall,
    /// The SHA-256 of the tool's name and its key-sorted arguments.
    pub signature: String,
    /// What the tool declared.
    pub effect: Effect,
    /// The target whose witness this call used up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<String>,
    /// The first attempt at this effect, whose idempotency key the call shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
}

impl Started {
    /// Makes the note.
    #[doc(hidden)]
    pub fn new(call: ToolCall, signature: String, effect: Effect) -> Self {
        Self { call, signature, effect, witnessed: None, retry_of: None }
    }
}

/// A call that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The call, with the arguments that an approval covers.
    pub call: ToolCall,
    /// Why a person is asked.
    pub reason: String,
    /// The call in doubt that this one repeats. An approval covers no doubt that arises later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<String>,
}

impl ApprovalRequest {
    /// Makes a request.
    pub fn new(call: ToolCall, reason: impl Into<String>) -> Self {
        Self { call, reason: reason.into(), repeats: None }
    }
}

/// A person's answer to an [`ApprovalRequest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The call's id.
    pub call: String,
    /// Whether it may run.
    pub approved: bool,
}

impl Decision {
    /// Makes a decision.
    pub fn new(call: impl Into<String>, approved: bool) -> Self {
        Self { call: call.into(), approved }
    }
}

/// The pause of a started call. Nothing that it did so far is in doubt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspension {
    /// The call's id.
    pub call: String,
}

impl Suspension {
    /// Makes a suspension.
    pub fn new(call: impl Into<String>) -> Self {
        Self { call: call.into() }
    }
}

/// How a call was closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// What the model is told. It names the call and the tool.
    pub result: ToolResult,
    /// How far the call got.
    pub status: CallStatus,
    /// The call's signature, unless its arguments were not JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// The first 200 characters of the arguments, if the effect is in doubt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
    /// Whether nobody knows if the effect happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// Whether the tool's read-back found the effect. Nothing, if the tool has no read-back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified: Option<bool>,
    /// Whether the tool marked its failure as not correctable.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fatal: bool,
    /// Whether the call was malformed, invalid or to a tool that was not available.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invalid: bool,
    /// The earlier call whose stored result was given instead of running this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// The first attempt at this effect, whose idempotency key the call shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// What an observing tool saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
}

impl Receipt {
    /// Makes a receipt with nothing in doubt.
    pub fn new(status: CallStatus, result: ToolResult) -> Self {
        Self {
            result,
            status,
            signature: None,
            arguments: None,
            uncertain: false,
            verified: None,
            fatal: false,
            invalid: false,
            replay_of: None,
            retry_of: None,
            witness: None,
        }
    }

    /// Tells whether the effect was uncertain or unverified when the call was closed.
    pub fn in_doubt(&self) -> bool {
        self.uncertain || self.verified == Some(false)
    }
}

/// How far a call got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallStatus {
    /// The tool returned a result.
    Returned,
    /// The tool returned an error.
    Error,
    /// The gate, a plugin or a person refused the call.
    Rejected,
    /// The call never started.
    Undispatched,
    /// The call started and was cut off: by a crash, a hard stop, its deadline or a panic.
    Interrupted,
}

impl fmt::Display for CallStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The proof that a target was observed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Witness {
    /// The target.
    pub target: String,
    /// A digest of what was seen.
    pub digest: String,
}

impl Witness {
    /// Makes the proof that `target` looked like `seen`.
    pub fn new(target: String, seen: &Value) -> Self {
        Self { digest: crate::json::digest(&target, seen), target }
    }
}

/// The answer to whether an effect in doubt happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settlement {
    /// The call's id.
    pub call: String,
    /// Whether the effect happened.
    pub happened: bool,
    /// Who found out.
    pub by: Settler,
}

/// Who found out whether an effect happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Settler {
    /// A person.
    Person,
    /// The tool's read-back.
    ReadBack,
    /// A successful retry of an idempotent call.
    Retry,
}

impl Settlement {
    /// Makes a settlement.
    pub fn new(call: impl Into<String>, happened: bool, by: Settler) -> Self {
        Self { call: call.into(), happened, by }
    }
}

/// An entry of a tool's [`Journal`](crate::tool::Journal).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The tool's name.
    pub tool: String,
    /// The id of the call that wrote it.
    pub call: String,
    /// Whatever the tool wrote.
    pub data: Value,
}

impl Record {
    /// Makes a record.
    pub fn new(tool: impl Into<String>, call: impl Into<String>, data: Value) -> Self {
        Self { tool: tool.into(), call: call.into(), data }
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
