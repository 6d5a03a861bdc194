//! The errors that a program acts on. What the model can act on is a tool result instead.

use adk_core::{ModelError, StoreError};

/// Why an agent or one of its policies could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(pub(crate) String);

/// Why a run could not start or could not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The input, a decision or a settlement was refused, perhaps by a plugin. Nothing was logged.
    #[error("{0}")]
    Input(String),
    /// The tools could not be listed. Nothing was logged.
    #[error("{0}")]
    Tools(String),
    /// The run was cancelled before it had opened its session. Nothing was logged.
    #[error("the run was cancelled before it began")]
    Cancelled,
    /// The store failed, or the session has another writer. Nothing was dispatched after that.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The model, or that of a Task, failed. The turn is logged as failed, and can be resumed.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// A plugin or a model panicked, or the runtime shut down. The turn can be resumed.
    #[error("the run ended unexpectedly; resume the session to continue it")]
    Aborted,
}

/// Why a clarification was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SteerError {
    /// The text is empty or too long.
    #[error("a clarification must have 1 to 2,000 characters")]
    Length,
    /// The turn has had all the clarifications that it takes.
    #[error("a turn takes at most 8 clarifications")]
    TooMany,
    /// The run has ended.
    #[error("the run has ended; send the text as a new turn")]
    Ended,
}
