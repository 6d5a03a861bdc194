//! Turns an error of a tool's own type into a [`ToolError`].

use std::{error::Error, ops::Deref};

use self::forms::{Other, Pointer, Standard};
use super::{ToolError, ToolErrorKind};

/// An error that a tool's function may return. `Form` only keeps the implementations apart, and is
/// always inferred.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}` as its error",
    note = "use a type that implements `Error`, a boxed error, `anyhow::Error` or `String`"
)]
pub trait OwnError<Form> {
    /// Returns the error as a standard one, whose sources can be followed.
    fn as_standard(&self) -> Option<&(dyn Error + 'static)>;
}

/// These have to be public for inference to find them.
#[allow(unreachable_pub)]
mod forms {
    pub enum Standard {}
    pub enum Pointer {}
    pub enum Other {}
}

impl<E: Error + 'static> OwnError<Standard> for E {
    fn as_standard(&self) -> Option<&(dyn Error + 'static)> {
        Some(self)
    }
}

impl<E: Deref<Target = dyn Error + Send + Sync>> OwnError<Pointer> for E {
    fn as_standard(&self) -> Option<&(dyn Error + 'static)> {
        Some(&**self)
    }
}

impl OwnError<Other> for Box<dyn Error> {
    fn as_standard(&self) -> Option<&(dyn Error + 'static)> {
        Some(&**self)
    }
}

impl OwnError<Other> for String {
    fn as_standard(&self) -> Option<&(dyn Error + 'static)> {
        None
    }
}

/// Returns the [`ToolError`] that `error` only passes on.
///
/// A tool that adds words to a failure may know more, such as that it had acted before. It cannot
/// know that a pause is over or that a doubt is settled.
pub(super) fn passed_on<Form>(error: &impl OwnError<Form>) -> Option<ToolError> {
    let error = error.as_standard()?;
    let inner = ToolError::inside(error)?;
    let always_stands = matches!(inner.kind(), ToolErrorKind::Suspended | ToolErrorKind::Uncertain);
    (always_stands || error.to_string() == inner.message()).then_some(inner)
}
