//! The routes and shapes of Google ADK's `api_server`.

pub(crate) mod artifacts;
mod content;
mod events;
pub(crate) mod run;
pub(crate) mod sessions;
mod waits;

fn seconds(time_ms: u64) -> f64 {
    time_ms as f64 / 1000.0
}
