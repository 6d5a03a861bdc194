//! How the command ends.

use std::fmt::Display;

use adk_core::{ModelError, Status, StoreError, code::ExecutionError};
use adk_mcp::{McpError, McpErrorKind};
use adk_runner::{BuildError, RunError};
use adk_server::ServerError;
use adk_session::TransferError;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Completed = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
    Cancelled = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Completed,
            Status::Waiting => Self::Waiting,
            Status::Cancelled => Self::Cancelled,
            _ => Self::Failed,
        }
    }
}

/// One line for a person, which names the cause and the fix.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self { exit: Exit::Failed, message: message.to_string() }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Store(error) => error.into(),
            RunError::Model(error) => error.into(),
            RunError::Input(_) => Self::usage(error),
            RunError::Cancelled => Self { exit: Exit::Cancelled, message: error.to_string() },
            _ => Self::failed(error),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Invalid(_) => Self::usage(error),
            StoreError::NotFound(_) => {
                Self::failed(format!("{error}; `adk sessions list` shows those that do"))
            }
            _ => Self::failed(error),
        }
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Config(_) => Self::usage(error),
            ModelError::Status { status: 401 | 403, .. } => Self::failed(format!(
                "{error} (adk reads it from the variable that model.api_key_env names, ADK_API_KEY, or at a provider's own address its usual variable)"
            )),
            _ => Self::failed(error),
        }
    }
}

impl From<McpError> for Failure {
    fn from(error: McpError) -> Self {
        if error.kind() == McpErrorKind::Configuration {
            Self::usage(error)
        } else {
            Self::failed(error)
        }
    }
}

impl From<ExecutionError> for Failure {
    fn from(error: ExecutionError) -> Self {
        Self::usage(format!("[code] cannot be used: {error}"))
    }
}

impl From<TransferError> for Failure {
    fn from(error: TransferError) -> Self {
        match error {
            TransferError::Store(error) => error.into(),
            _ => Self::failed(error),
        }
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        Self::usage(error)
    }
}

impl From<ServerError> for Failure {
    fn from(error: ServerError) -> Self {
        match error {
            ServerError::Exposed(_) => Self::usage(format!("{error} (see --token-file)")),
            ServerError::Config(_) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
