//! Why there is no result.

/// Why an executor has no result to give. A model may read the message, so keep secrets and stack
/// traces out of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ExecutionError {
    /// The request or the configuration is malformed. Nothing ran.
    #[error("{0}")]
    Invalid(String),
    /// The backend can't honour or can't enforce a part of the request. Nothing ran.
    #[error("{0}")]
    Unsupported(String),
    /// The request asks for more than was granted. Nothing ran.
    #[error("{0}")]
    Denied(String),
    /// The backend is busy, or could not be started or reached. Nothing ran.
    #[error("{0}")]
    Unavailable(String),
    /// The code may have run, and its result was lost or could not be stored.
    #[error("{0}")]
    Lost(String),
    /// A tool that the code called waits for approval. The same request goes on from there.
    #[error("{0}")]
    Suspended(String),
}

impl ExecutionError {
    /// Tells whether any of the code may have run.
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Suspended(_))
    }
}
