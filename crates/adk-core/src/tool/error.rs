//! How a tool says that it did not succeed.

use std::fmt;

/// Why a tool did not return a result. The model reads the message, so keep secrets out of it.
///
/// The `?` operator turns a standard error into an [uncertain](Self::uncertain) one, because nothing can
/// be assumed about how far the tool got. For a read-only tool that is an ordinary failure. A tool
/// with an effect says [`failed`](Self::failed) when it knows that nothing happened. A boxed error
/// or one of `anyhow` needs `map_err(ToolError::uncertain)`.
#[derive(Clone, Debug, Eq)]
pub struct ToolError {
    kind: ToolErrorKind,
    message: String,
    partial: bool,
}

/// What a [`ToolError`] means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolErrorKind {
    /// The outcome is known, and the model may correct the call and try again.
    Failed,
    /// The outcome is known, and no other call will put it right. The run takes no new effects.
    Fatal,
    /// The effect may or may not have happened.
    Uncertain,
    /// The call waits, or its run was cancelled. It is entered again when the turn
    /// goes on. Such an error comes from the tool's [context](super::ToolContext::call_tool).
    Suspended,
}

impl ToolError {
    fn new(kind: ToolErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), partial: false }
    }

    /// Makes an error of the kind [`ToolErrorKind::Failed`].
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ToolErrorKind::Failed, message)
    }

    /// Makes an error of the kind [`ToolErrorKind::Failed`] for a call that may have acted before it
    /// failed. A corrected call runs, but the identical one waits for a person.
    pub fn partial(message: impl fmt::Display) -> Self {
        Self { partial: true, ..Self::failed(message) }
    }

    /// Makes an error of the kind [`ToolErrorKind::Fatal`].
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::new(ToolErrorKind::Fatal, message)
    }

    /// Makes an error of the kind [`ToolErrorKind::Uncertain`].
    pub fn uncertain(message: impl fmt::Display) -> Self {
        Self::new(ToolErrorKind::Uncertain, message)
    }

    /// Passes on a suspension that has crossed another seam.
    #[doc(hidden)]
    pub fn suspend(question: impl fmt::Display) -> Self {
        Self::new(ToolErrorKind::Suspended, question)
    }

    /// Takes a secret out of the message.
    #[doc(hidden)]
    pub fn hiding(self, secret: &str) -> Self {
        Self { message: self.message.replace(secret, "[hidden]"), ..self }
    }

    /// Returns what the error means for the run.
    pub fn kind(&self) -> ToolErrorKind {
        self.kind
    }

    /// Tells whether the error was made by [`partial`](Self::partial).
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// Returns the message.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// Errors are equal if their kinds and their messages are.
impl PartialEq for ToolError {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::uncertain(error)
    }
}

impl From<ToolError> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: ToolError) -> Self {
        error.message.into()
    }
}

impl From<ToolError> for Box<dyn std::error::Error> {
    fn from(error: ToolError) -> Self {
        error.message.into()
    }
}
