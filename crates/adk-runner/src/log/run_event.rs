//! What a run tells its reader.

use std::sync::Arc;

use adk_core::{Event, EventKind, Outcome, model::Delta};

/// What a run reports while it goes on. Its JSON form is a line of `adk --json`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEvent {
    /// A provisional piece of a response. The [`EventKind::Reply`] that follows replaces it.
    #[non_exhaustive]
    Delta {
        /// The delegation that the response belongs to, if any.
        #[serde(skip_serializing_if = "Option::is_none")]
        branch: Option<String>,
        /// The piece.
        delta: Delta,
    },
    /// The deltas since the last reply are void, because the step starts again.
    #[non_exhaustive]
    Retracted {
        /// The delegation that the step belongs to, if any.
        #[serde(skip_serializing_if = "Option::is_none")]
        branch: Option<String>,
    },
    /// How far a running call has got, in its tool's words.
    #[non_exhaustive]
    Progress {
        /// The call's id.
        call: String,
        /// The report.
        text: String,
    },
    /// A clarification was dropped, because a plugin refused it or the run ended before it could.
    #[non_exhaustive]
    SteerRefused {
        /// Why.
        reason: String,
    },
    /// An event that is now stored.
    #[serde(untagged)]
    Event(Arc<Event>),
}

impl RunEvent {
    /// Returns the outcome, if this is the run's last event.
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Event(event) => match &event.kind {
                EventKind::Ended(outcome) if event.branch.is_none() => Some(outcome),
                _ => None,
            },
            _ => None,
        }
    }
}
