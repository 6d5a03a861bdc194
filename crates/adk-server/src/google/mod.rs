//! The routes and shapes of Google ADK's `api_server`.

pub(crate) mod artifacts;
mod content;
mod events;
pub(crate) mod run;
pub(crate) mod sessions;

/// The function by which ADK asks a client for approval, and by which the client answers.
const CONFIRMATION: &str = "adk_request_confirmation";

/// What comes before a call's id in the id of the request to approve it.
const CONFIRMATION_PREFIX: &str = "confirm-";

fn seconds(time_ms: u64) -> f64 {
    time_ms as f64 / 1000.0
}
