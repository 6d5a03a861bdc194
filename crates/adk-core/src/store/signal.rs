//! What others send to the writer of a session.

use serde::{Deserialize, Serialize};

use crate::event::{Allowance, Decision};

/// A message from anyone to the writer of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Signal {
    /// Add a clarification to the running turn.
    Steer(String),
    /// Drop unfinished inference, let running tools finish, and end the run.
    Cancel,
    /// Interrupt running tools too.
    Stop,
    /// Approve, deny or answer a call that waits.
    Decide(Decision),
    /// Give a standing approval, or withdraw it.
    Allow(Allowance),
}

impl Signal {
    /// The most signals that wait in one inbox. One more is [`Invalid`](super::StoreError::Invalid). As many again
    /// may be on their way from other processes.
    pub const INBOX_LIMIT: usize = 64;
}
