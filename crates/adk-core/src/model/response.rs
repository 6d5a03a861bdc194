//! What a model answers.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Usage;
use crate::{Message, Part, Role, ToolCall};

/// An item of a [`ModelStream`](super::ModelStream).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ModelEvent {
    /// A provisional piece of the response.
    Delta(Delta),
    /// The whole response.
    Done(ModelResponse),
    /// The deltas so far are void, and the response starts again.
    Retracted,
}

/// A provisional piece of a response. Deltas are shown, and never stored or acted on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    /// More of the answer.
    Text(String),
    /// More of the reasoning.
    Reasoning(String),
    /// More of a call's arguments. It may be empty, to say that a call has begun.
    Call(String),
}

/// One complete response.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelResponse {
    /// What the model said. It has calls only if the finish is [`Finish::Stop`].
    pub message: Message,
    /// Why it stopped.
    pub finish: Finish,
    /// The tokens that the server reported.
    pub usage: Option<Usage>,
    /// The input tokens that the server acknowledged against the request's limit.
    pub acknowledged_tokens: Option<u64>,
    /// The name of the model that answered, if a wrapper chose among several.
    pub model: Option<String>,
    /// The size at which such a wrapper admitted the request to that model.
    pub admitted: Option<TokenCount>,
}

impl ModelResponse {
    /// Makes a response without usage.
    pub fn new(message: Message, finish: Finish) -> Self {
        Self {
            message,
            finish,
            usage: None,
            acknowledged_tokens: None,
            model: None,
            admitted: None,
        }
    }

    /// Makes a response of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Message::assistant(text), Finish::Stop)
    }

    /// Makes a response that calls tools, each given as a name and its arguments.
    pub fn calls<N: Into<String>>(calls: impl IntoIterator<Item = (N, Value)>) -> Self {
        let parts = calls.into_iter().map(|(name, args)| Part::Call(ToolCall::new("", name, args)));
        Self::new(Message::new(Role::Assistant, parts), Finish::Stop)
    }
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It finished its text or its calls.
    Stop,
    /// The output limit cut it short.
    Length,
    /// It refused to answer.
    Refusal,
    /// The provider's content filter stopped it.
    ContentFilter,
}

/// How the size of a request is known, from the strongest way to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Counting {
    /// The server enforces the request's limit and reports the count before any token.
    Acknowledged,
    /// The model's own tokenizer counts the request before it is sent.
    Counted,
    /// The size is a cautious guess.
    Estimated,
}

impl fmt::Display for Counting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How large a model's requests may be, and how their size is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Admission {
    /// How the size is known.
    pub counting: Counting,
    /// The most input tokens of one request, if anyone knows.
    pub limit: Option<u64>,
}

impl Admission {
    /// Makes an admission policy.
    pub fn new(counting: Counting, limit: Option<u64>) -> Self {
        Self { counting, limit }
    }
}

/// The size of a request, and how it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TokenCount {
    /// The input tokens.
    pub tokens: u64,
    /// How they are known.
    pub counting: Counting,
}

impl TokenCount {
    /// Makes a count.
    pub fn new(tokens: u64, counting: Counting) -> Self {
        Self { tokens, counting }
    }
}
