//! Why an API cannot be used.

/// Why an API cannot be used. The message names it, and is safe to print on a terminal.
#[derive(Clone, Debug, thiserror::Error)]
#[error("OpenAPI `{}`: {message}", name.escape_debug())]
pub struct OpenApiError {
    pub(crate) kind: OpenApiErrorKind,
    pub(crate) name: String,
    pub(crate) message: String,
}

/// Who can put an [`OpenApiError`] right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpenApiErrorKind {
    /// The file or the settings are wrong, or do not fit each other.
    Configuration,
    /// The file could not be fetched from its URL.
    Unavailable,
}

impl OpenApiError {
    /// Returns who can put the error right.
    pub fn kind(&self) -> OpenApiErrorKind {
        self.kind
    }
}
