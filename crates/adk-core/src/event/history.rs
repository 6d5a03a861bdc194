//! What the log says of its own past: how much of it the model sees, and where it was forked.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::model::{TokenCount, Usage};

/// The part of the log that the model sees from now on. It displays as a sentence for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// The position of the first input that is shown, or 0 for all of them.
    pub anchor: u64,
    /// The characters that are shown of each result that the current turn has had so far, if they
    /// had to be cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_chars: Option<usize>,
    /// The calls that were in doubt when something was last left out, as the model is told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    /// Before this position, pictures are left out, and long results and arguments are shortened.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub shortened_before: u64,
    /// Before this position, responses with calls are left out, and so are their results.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub calls_before: u64,
    /// What a model wrote about all that is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What became of the latest calls that are left out and can have an effect, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    /// For each tool, how many of its calls that are left out took effect.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub effect_counts: BTreeMap<String, u64>,
    /// Whether the current turn has no room for the summary and the effects. The next shows them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_recap: bool,
    /// Whether the window moved ahead of need. Otherwise a request was too large.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub planned: bool,
}

impl Window {
    /// Makes a window.
    pub fn new(anchor: u64, result_chars: Option<usize>) -> Self {
        Self {
            anchor,
            result_chars,
            doubts: Vec::new(),
            shortened_before: 0,
            calls_before: 0,
            summary: None,
            effects: Vec::new(),
            effect_counts: BTreeMap::new(),
            hides_recap: false,
            planned: false,
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut changes = Vec::new();
        let gone = match (self.anchor > 0, self.calls_before > self.anchor) {
            (true, true) => Some("the oldest turns and tool calls"),
            (true, false) => Some("the oldest turns"),
            (false, true) => Some("the oldest tool calls"),
            (false, false) => None,
        };
        if let Some(gone) = gone {
            let how = if self.summary.is_some() { "summarised" } else { "left out" };
            changes.push(format!("{gone} are {how}"));
        }
        if self.shortened_before > self.anchor.max(self.calls_before) {
            changes.push("old results, arguments and pictures are shortened".into());
        }
        if let Some(chars) = self.result_chars {
            changes.push(format!("this turn's results are cut to {chars} characters"));
        }
        if self.hides_recap {
            changes.push("this turn has no room for a summary".into());
        }
        write!(
            f,
            "to fit the model's context, {}; the session keeps it all",
            changes.join(", and ")
        )
    }
}

fn is_zero(position: &u64) -> bool {
    *position == 0
}

/// One request for a summary of what leaves the window. The summary is shown to the model from the
/// next [`Window`] on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summarised {
    /// The model that was asked.
    pub model: String,
    /// The summary, or nothing if the request failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Why there is no summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The tokens that the server reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The size at which the request was admitted, if it was answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admitted: Option<TokenCount>,
    /// How long the request took.
    #[serde(default)]
    pub duration_ms: u64,
}

/// The end of the events that a session was given by the one from which it was forked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forked {
    /// The id of that session, which has the same app and user.
    pub session: String,
    /// How many of its turns were kept.
    pub turns: u64,
    /// How many later turns were not.
    pub undone_turns: u64,
}

impl Forked {
    /// Makes the record of a fork.
    #[doc(hidden)]
    pub fn new(session: impl Into<String>, turns: u64, undone_turns: u64) -> Self {
        Self { session: session.into(), turns, undone_turns }
    }
}
