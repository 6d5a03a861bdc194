//! How a tool says that it did not succeed.

use std::{error::Error, fmt, iter, ops::Deref};

/// Why a tool did not return a result. The model reads the message, so keep secrets out of it.
///
/// The `?` operator turns a standard error into an [uncertain](Self::uncertain) one, because nothing can
/// be assumed about how far the tool got. For a read-only tool that is an ordinary failure. A tool
/// with an effect says [`failed`](Self::failed) when it knows that nothing happened.
///
/// For a function with an error type of its own, there is
/// [`FnTool::with_errors`](super::FnTool::with_errors). There `?` puts a `ToolError` into a boxed
/// error, into one of `anyhow`, or into a variant that has `thiserror`'s `#[from]`.
#[derive(Clone, Eq)]
pub struct ToolError(AsSource);

/// A [`ToolError`] as a standard error. It cannot be one itself, since it is made from any.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ToolErrorKind,
    message: String,
    partial: bool,
}

/// A transparent wrapper shows only the source of what it wraps, so the details are that source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
struct AsSource(#[source] Details);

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
        Self(AsSource(Details { kind, message: message.to_string(), partial: false }))
    }

    fn details(&self) -> &Details {
        &self.0.0
    }

    fn into_details(self) -> Details {
        self.0.0
    }

    /// Finds the `ToolError` that became `error`, or one of its sources.
    pub(super) fn inside(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut chain = iter::successors(Some(error), |&error| error.source());
        chain.find_map(|error| Some(Self(AsSource(error.downcast_ref::<Details>()?.clone()))))
    }

    /// Makes an error of the kind [`ToolErrorKind::Failed`].
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ToolErrorKind::Failed, message)
    }

    /// Makes an error of the kind [`ToolErrorKind::Failed`] for a call that may have acted before it
    /// failed. A corrected call runs, but the identical one waits for a person.
    pub fn partial(message: impl fmt::Display) -> Self {
        Self(AsSource(Details { partial: true, ..Self::failed(message).into_details() }))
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
        let message = self.message().replace(secret, "[hidden]");
        Self(AsSource(Details { message, ..self.into_details() }))
    }

    /// Returns what the error means for the run.
    pub fn kind(&self) -> ToolErrorKind {
        self.details().kind
    }

    /// Tells whether the error was made by [`partial`](Self::partial).
    pub fn is_partial(&self) -> bool {
        self.details().partial
    }

    /// Returns the message.
    pub fn message(&self) -> &str {
        &self.details().message
    }
}

/// Errors are equal if their kinds and their messages are, even if only one is
/// [partial](ToolError::partial).
impl PartialEq for ToolError {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.message() == other.message()
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, message, partial } = self.details();
        let mut error = f.debug_struct("ToolError");
        error.field("kind", kind).field("message", message).field("partial", partial).finish()
    }
}

/// This is what a `main` that returns the error prints.
impl fmt::Debug for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.message, f)
    }
}

/// This lets a `ToolError` be the source of another error.
impl Deref for ToolError {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<E: Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::uncertain(error)
    }
}

impl From<ToolError> for Box<dyn Error + Send + Sync> {
    fn from(error: ToolError) -> Self {
        Box::new(error.into_details())
    }
}

impl From<ToolError> for Box<dyn Error> {
    fn from(error: ToolError) -> Self {
        Box::new(error.into_details())
    }
}

impl From<ToolError> for anyhow::Error {
    fn from(error: ToolError) -> Self {
        Self::new(error.into_details())
    }
}
