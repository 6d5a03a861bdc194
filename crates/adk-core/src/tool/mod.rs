//! The seam between the loop and the things that an agent can do.

mod context;
mod error;
mod function;
mod journal;
mod own_error;
mod pauses;
mod spec;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use self::{
    context::ToolContext,
    error::{ToolError, ToolErrorKind},
    function::FnTool,
    journal::{Journal, JournalEntry, MemoryJournal},
    spec::{Effect, ToolSpec, prefixed_name, wire_name},
};
#[doc(hidden)]
pub use self::{
    context::{Gateway, ToolContextParts},
    own_error::OwnError,
    pauses::Pause,
};
use crate::{File, Image, SessionKey, pointers::for_pointers};

/// Something that a model can call. [`FnTool`] makes one from an async function.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Returns the tool's name, its schema, and what the gate must know about it.
    fn spec(&self) -> &ToolSpec;

    /// Returns the schema of a deferred tool whose spec has only an outline of it. The runner asks
    /// when the tool is first found or called. A tool that wraps another passes this on.
    fn whole_schema(&self) -> Option<Value> {
        None
    }

    /// Returns a tool to take this one's place that can also call the agent's deferred tools, as
    /// `execute_code` does. A tool that wraps another passes this on, and wraps what it gets.
    fn with_deferred(&self, _tools: &[Arc<ToolSpec>]) -> Option<Arc<dyn Tool>> {
        None
    }

    /// Runs the tool. The gate has checked `arguments` against the schema.
    ///
    /// The future is dropped at the call's deadline and on a hard stop.
    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError>;

    /// Looks whether the effect of a call with these arguments is there, and changes nothing.
    ///
    /// If [`ToolSpec::read_back`] is set, the runner asks after a success, to verify it, and after
    /// an interruption, to settle it. Answer [`ReadBack::Absent`] only if the effect can no longer
    /// arrive.
    ///
    /// The runner does not believe `Absent` in two cases. One is a call that the turn has already
    /// gone past, since a later call may have undone the effect. The other is a call whose process
    /// may only be frozen, as after a lease was taken over. What is found passes
    /// [`after_tool`](crate::Plugin::after_tool) and the size limits like any result.
    async fn read_back(&self, _arguments: Value, _context: ToolContext) -> ReadBack {
        ReadBack::Unknown
    }

    /// Frees whatever the tool keeps in memory for a session, which has been deleted.
    fn forget(&self, _session: &SessionKey) {}
}

for_pointers! { impl<T> Tool:
    fn spec(&self) -> &ToolSpec;
    fn whole_schema(&self) -> Option<Value>;
    fn with_deferred(&self, tools: &[Arc<ToolSpec>]) -> Option<Arc<dyn Tool>>;
    fn forget(&self, session: &SessionKey);
    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError>;
    async fn read_back(&self, arguments: Value, context: ToolContext) -> ReadBack;
}

/// A group of tools that may change.
///
/// Schemas from elsewhere often bend the standard, so the runner repairs a toolset's where their
/// meaning is plain:
///
/// | Written | Read as |
/// |---|---|
/// | `exclusiveMinimum: true`, `required: true` on a field, `items` as a list, `nullable` | The same in JSON Schema 2020-12 |
/// | The types `int`, `STRING`, `dict` and the like; `"minimum": "1"`; `[]` for `{}` | What they stand for |
/// | A list named `required` among the `properties` | The object's own `required` |
/// | An unknown type, a pattern that does not compile, a `$ref` that leads nowhere, or any other keyword with an invalid value | No constraint. The server still checks its arguments. |
///
/// A list without `items` is sent to a model with `"items": {}`, since some providers insist on it.
#[async_trait]
pub trait Toolset: Send + Sync {
    /// Lists the tools. The runner asks at the start of every run, and compiles schemas again
    /// only for tools that are not the same `Arc` as last time.
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError>;

    /// Returns what the model should know about the tools that were last listed. It follows the
    /// agent's own instruction, unless the list is empty.
    fn instructions(&self) -> Option<String> {
        None
    }

    /// Returns a counter that grows whenever the list may have changed. The runner then lists
    /// again before its next step, so a tool that one call unlocks can be used in the same turn.
    fn revision(&self) -> u64 {
        0
    }
}

for_pointers! { impl<T> Toolset:
    fn instructions(&self) -> Option<String>;
    fn revision(&self) -> u64;
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError>;
}

/// What a tool returns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// The result. A string reaches the model as it is, and anything else as JSON.
    pub content: Value,
    /// Pictures that belong to the result.
    pub images: Vec<Image>,
    /// Files to save in the session, as [`ToolContext::files`] would.
    pub files: Vec<File>,
}

impl ToolOutput {
    /// Makes an output without pictures or files.
    pub fn new(content: impl Into<Value>) -> Self {
        Self { content: content.into(), images: Vec::new(), files: Vec::new() }
    }
}

/// What a tool's read-back found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ReadBack {
    /// The effect is there. The value stands in for the result if that was lost.
    Found(Value),
    /// The effect is not there, and will not arrive later.
    Absent,
    /// The tool cannot tell.
    Unknown,
}
