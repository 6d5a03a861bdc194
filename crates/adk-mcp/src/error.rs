//! Why a server cannot be used.

use std::fmt;

/// Why a server cannot be used. The message names the server, and is safe to print on a terminal.
#[derive(Clone, Debug, thiserror::Error)]
#[error("MCP server `{}`: {message}", server.escape_debug())]
pub struct McpError {
    kind: McpErrorKind,
    server: String,
    message: String,
}

/// Who can put an [`McpError`] right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpErrorKind {
    /// The settings are wrong, or do not fit the tools that the server offers.
    Configuration,
    /// The server did not start, could not be reached, or did not answer properly in time.
    Unavailable,
}

impl McpError {
    pub(crate) fn configuration(server: &str, message: impl fmt::Display) -> Self {
        let kind = McpErrorKind::Configuration;
        Self { kind, server: server.into(), message: message.to_string() }
    }

    pub(crate) fn unavailable(server: &str, message: impl fmt::Display) -> Self {
        Self { kind: McpErrorKind::Unavailable, ..Self::configuration(server, message) }
    }

    /// Returns who can put the error right.
    pub fn kind(&self) -> McpErrorKind {
        self.kind
    }
}
