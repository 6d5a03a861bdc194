//! What the log says of a call, from its start to its receipt.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effect, ToolCall, ToolResult, file::Blob};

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
    /// The position of the standing approval, or of the approval of a rehearsal, that let it start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<u64>,
}

impl Started {
    /// Makes the note.
    #[doc(hidden)]
    pub fn new(call: ToolCall, signature: String, effect: Effect) -> Self {
        Self { call, signature, effect, witnessed: None, retry_of: None, approved_by: None }
    }
}

/// The pause of a started call. Nothing that it did so far is in doubt, unless it is given up.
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
    /// The first 200 characters of the arguments, if the effect is in doubt or no other event has them.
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
    /// Whether the tool may have acted before it failed, so that the same call waits for a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Whether the call was refused only because an earlier one was uncertain or failed for good.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub narrowed: bool,
    /// Whether the call was malformed, invalid or to a tool that was not available.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invalid: bool,
    /// The earlier call whose stored result was given instead of running this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// The first attempt at this effect, whose idempotency key the call shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// The signature that the call had before a person edited its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_from: Option<String>,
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
            partial: false,
            narrowed: false,
            invalid: false,
            replay_of: None,
            retry_of: None,
            edited_from: None,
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
    /// A successful retry, of an idempotent call or of one that had failed part way.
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
    #[serde(deserialize_with = "crate::json::exact_value")]
    pub data: Value,
    /// The stored bytes that the record needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blobs: Vec<Blob>,
}

impl Record {
    /// Makes a record.
    pub fn new(tool: impl Into<String>, call: impl Into<String>, data: Value) -> Self {
        Self { tool: tool.into(), call: call.into(), data, blobs: Vec::new() }
    }
}
