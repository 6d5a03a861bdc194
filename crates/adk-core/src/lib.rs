//! The data types and seams of the agent kit.
//!
//! Everything else in the kit plugs into one of five traits: [`Model`], [`Tool`],
//! [`SessionStore`], [`Plugin`] and [`CodeExecutor`](code::CodeExecutor). This crate has no HTTP
//! client and no database. It ships a [`MemoryStore`] and a [`ScriptedModel`], which are all that
//! a test of an agent needs.
//!
//! ```
//! use adk_core::{FnTool, Tool, ToolContext};
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Pair {
//!     a: i32,
//!     b: i32,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let add = FnTool::new("add", "Adds two numbers.", |p: Pair, _| async move { Ok(p.a + p.b) });
//! let output = add.call(json!({"a": 2, "b": 3}), ToolContext::detached()).await?;
//! assert_eq!(output.content, json!(5));
//! # Ok(())
//! # }
//! ```
//!
//! The kit's signatures name types of `serde` and `serde_json` 1, `schemars` 1, `bytes` 1, `anyhow` 1
//! and `futures` 0.3.

pub mod code;
pub mod event;
pub mod file;
mod footprint;
#[doc(hidden)]
pub mod index;
pub mod json;
mod memo;
mod message;
pub mod model;
mod outcome;
pub mod plugin;
mod pointers;
mod state;
pub mod store;
pub mod summary;
pub mod tool;

pub use async_trait::async_trait;

pub use crate::{
    event::{Event, EventKind},
    file::File,
    message::{Image, Message, Opaque, Part, Role, ToolCall, ToolResult},
    model::{Model, ModelError, ModelRequest, ModelResponse, ScriptedModel},
    outcome::{Outcome, Reason, Status},
    plugin::Plugin,
    state::{Scope, State},
    store::{MemoryStore, SessionKey, SessionStore, StoreError},
    tool::{Effect, FnTool, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, Toolset},
};
