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

pub mod code;
pub mod event;
mod json;
mod memo;
mod message;
pub mod model;
mod outcome;
pub mod plugin;
mod state;
pub mod store;
pub mod tool;

pub use async_trait::async_trait;

pub use crate::{
    event::{Event, EventKind},
    message::{Image, Message, Opaque, Part, Role, ToolCall, ToolResult},
    model::{Model, ModelError, ModelRequest, ModelResponse, ScriptedModel},
    outcome::{Outcome, Reason, Status},
    plugin::Plugin,
    state::{Scope, State},
    store::{MemoryStore, SessionKey, SessionStore, StoreError},
    tool::{Effect, FnTool, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, Toolset},
};

#[doc(hidden)]
pub mod internal {
    //! What the kit's own crates share. Nothing here is covered by the promise of stability.

    pub use crate::json::{digest, schema_of, too_deep};

    /// Returns a random identifier of 32 hexadecimal digits.
    pub fn random_id() -> String {
        uuid::Uuid::new_v4().simple().to_string()
    }

    /// Returns the time in milliseconds since the Unix epoch.
    pub fn now_ms() -> u64 {
        std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
    }

    /// Locks a mutex whose data stays consistent even if a holder panics.
    pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
        mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
