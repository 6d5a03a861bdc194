//! MCP servers as toolsets.
//!
//! An [`McpToolset`] starts a server as a child process, or reaches one over HTTP, and
//! offers its tools as `<server>_<tool>`. Every tool is mutating unless you say otherwise. A server
//! that dies is reconnected, and a call that may have reached it is reported as uncertain and never
//! sent again. The feature `oauth` adds logging in.
//!
//! ```
//! use adk_mcp::McpToolset;
//!
//! // Nothing starts until the tools are first listed.
//! let mail = McpToolset::stdio("mail", ["python3", "mail_server.py"])
//!     .read_only(["search"])
//!     .needs_approval(["send"])
//!     .build()?;
//! assert_eq!(mail.name(), "mail");
//! # Ok::<(), adk_mcp::McpError>(())
//! ```

mod builder;
mod call;
mod child;
mod connection;
mod error;
mod failure;
mod http;
mod inbox;
mod lines;
mod link;
mod listing;
#[cfg(feature = "oauth")]
mod oauth;
mod output;
mod questions;
mod redact;
mod resources;
mod rules;
mod server;
mod tool;
mod toolset;
mod wire;

#[cfg(feature = "oauth")]
pub use crate::oauth::{Login, OAuth};
pub use crate::{
    builder::McpToolsetBuilder,
    error::{McpError, McpErrorKind},
    toolset::McpToolset,
};
