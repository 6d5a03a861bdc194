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
        /// What the server may have objected to, if it would refuse the same request again.
        refused: Option<Refused>,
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
    /// The model wrote a tool call that its server could not read. The runner tells the model,
    /// and counts a response without a valid call.
    #[error("the model wrote a tool call that its server could not read: {0}")]
    MalformedCall(String),
}

/// What in a request a server seems to object to. The runner tries the step without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refused {
    /// A picture.
    Pictures,
    /// Signed or encrypted reasoning.
    Reasoning,
    /// The server does not say. It may be a setting, and no part of the conversation.
    Unknown,
}

impl ModelError {
    /// Makes a [`Status`](Self::Status) error. The statuses of a bad request count as refusals.
    pub fn status(status: u16, message: impl Into<String>, retry_after: Option<Duration>) -> Self {
        let refused = matches!(status, 400 | 413 | 415 | 422).then_some(Refused::Unknown);
        Self::Status { status, message: message.into(), retry_after, refused }
    }

    /// Makes a [`Status`](Self::Status) error that says what was refused.
    pub fn refusal(status: u16, message: impl Into<String>, what: Refused) -> Self {
        Self::Status { status, message: message.into(), retry_after: None, refused: Some(what) }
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
