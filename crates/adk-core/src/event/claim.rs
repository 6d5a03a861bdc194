//! What the log says of a worker that takes up a session.

use serde::{Deserialize, Serialize};

/// The note that a worker writes before it does anything with a session that is due.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Claim {
    /// How many times a worker has taken it up since it last got further, this time included.
    pub attempt: u32,
}

impl Claim {
    /// Makes the note.
    #[doc(hidden)]
    pub fn new(attempt: u32) -> Self {
        Self { attempt }
    }
}
