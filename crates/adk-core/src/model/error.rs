//! Why a model step failed.

use std::time::Duration;

/// Why a model step failed. Each message is one line that names the cause and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The route's settings cannot work.
    #[error("{0}")]
    Config(String),
    /// The server could not be reached, or the connection broke.
    #[error("{0}")]
    Connection(String),
    /// The server took too long.
    #[error("{0}")]
    Timeout(String),
    /// The server answered with an HTTP error.
    #[error("{message}")]
    #[non_exhaustive]
    Status {
        /// The HTTP status.
        status: u16,
        /// The cause and, where one is known, the fix.
        message: String,
        /// How long the server asked the client to wait.
        retry_after: Option<Duration>,
    },
    /// The request is larger than the model accepts.
    #[error("{}", overflow(*tokens, *limit))]
    ContextOverflow {
        /// The request's size, if known.
        tokens: Option<u64>,
        /// The limit, if known.
        limit: Option<u64>,
    },
    /// The server did not acknowledge or count what the chosen admission mode requires.
    #[error("{0}")]
    Admission(String),
    /// The server reported an error inside its stream.
    #[error("the model server reported an error: {0}")]
    Provider(String),
    /// The server sent something that the route cannot read, or too much of it.
    #[error("{0}")]
    Protocol(String),
    /// The stream ended without a finish reason, so nothing in it can be trusted to be whole.
    #[error("unfinished stream: the model's reply ended without a finish reason")]
    Unfinished,
    /// The model cannot do what was asked.
    #[error("this model does not support {0}")]
    Unsupported(String),
    /// A foreground request took this background request's slot. The runner tries again.
    #[error("a foreground request took the model")]
    Preempted,
}

impl ModelError {
    /// Makes a [`Status`](Self::Status) error.
    pub fn status(status: u16, message: impl Into<String>, retry_after: Option<Duration>) -> Self {
        Self::Status { status, message: message.into(), retry_after }
    }
}

fn overflow(tokens: Option<u64>, limit: Option<u64>) -> String {
    let size = tokens.map_or(String::new(), |tokens| format!(" of {tokens} tokens"));
    let limit = limit.map_or(String::new(), |limit| format!(" of {limit}"));
    format!(
        "the request{size} is over the model's input limit{limit}; \
         shorten the input or give the model a larger context"
    )
}
