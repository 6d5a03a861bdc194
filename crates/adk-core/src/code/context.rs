//! What an executor is told about the tool call that it serves.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use serde_json::Value;

use super::CodeFile;
use crate::{ToolError, ToolOutput, ToolSpec, file::Files, tool::Journal};

/// What comes with a request from a tool call. It holds no credentials and no session state.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ExecutionContext {
    /// Files to put in the working area.
    pub files: Vec<CodeFile>,
    /// The session's files, which are the code's working folder.
    pub session_files: Option<Files>,
    /// Who is asking, for the executor's own logs.
    pub identifiers: Identifiers,
    /// Where an executor with state keeps it. One that has none leaves this alone.
    pub journal: Option<Arc<dyn Journal>>,
    /// The id under which the journal files what is appended now. A call that is entered again
    /// after a suspension or a crash has the same id.
    pub call_id: Option<String>,
    /// Whether the call was entered before, so that the journal may hold a part or all of it.
    pub resumed: bool,
    /// Whether the code is only run to see which tools it would call. It must then change nothing
    /// outside, and the executor is dropped afterwards.
    pub rehearsal: bool,
    /// The tools that the code may call.
    pub tools: Option<Arc<dyn ToolCalls>>,
}

/// The identifiers that an executor may see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identifiers {
    /// The turn's id.
    pub invocation: Option<String>,
    /// The session's id.
    pub session: Option<String>,
    /// The id that leads from the executor's log to the call's receipt.
    pub trace: Option<String>,
    /// The user's id, if the program chose to pass it.
    pub principal: Option<String>,
}

/// The way from running code to the gate.
#[async_trait]
pub trait ToolCalls: Send + Sync {
    /// Returns the tools that may be called.
    fn specs(&self) -> &[ToolSpec];

    /// Calls a tool. `ordinal` is the call's number within the snippet, and must be the same when
    /// the snippet runs again: a number that has a receipt is answered from it.
    ///
    /// Calls may be in flight together. On an error of the kind
    /// [`Suspended`](crate::tool::ToolErrorKind::Suspended), let the others finish, undo the
    /// snippet, and return [`ExecutionError::Suspended`](super::ExecutionError::Suspended).
    async fn call(
        &self,
        ordinal: u32,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, ToolError>;
}

impl fmt::Debug for ExecutionContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutionContext")
            .field("files", &self.files)
            .field("identifiers", &self.identifiers)
            .field("call_id", &self.call_id)
            .finish_non_exhaustive()
    }
}
