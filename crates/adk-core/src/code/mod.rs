//! The seam between the `execute_code` tool and whatever runs the code.

mod capabilities;
mod context;
mod error;
mod file;
mod policy;
mod request;
mod result;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::{
    capabilities::{BackendCapabilities, Isolation},
    context::{ExecutionContext, Identifiers, ToolCalls},
    error::ExecutionError,
    file::CodeFile,
    policy::{Access, Mount, SandboxPolicy},
    request::{ExecutionLanguage, ExecutionPayload, ExecutionRequest},
    result::{ExecutionResult, ExecutionStatus},
};
use crate::ToolSpec;

/// Runs code.
///
/// Code that ran gives an [`ExecutionResult`], however it ended. An [`ExecutionError`] means that
/// it did not run, or that its result is missing. A future of this trait may be dropped at any
/// await; the executor then stops the code and cleans up.
#[async_trait]
pub trait CodeExecutor: Send + Sync {
    /// Returns the backend's name, for logs and messages.
    fn name(&self) -> &str;

    /// Returns what the backend accepts and what it enforces.
    fn capabilities(&self) -> BackendCapabilities;

    /// Tells whether the backend runs `language`.
    fn supports_language(&self, language: &ExecutionLanguage) -> bool;

    /// Returns the policy that asks for all that this executor was granted, and no more.
    fn granted_policy(&self) -> SandboxPolicy {
        SandboxPolicy::default()
    }

    /// Returns a few sentences that tell a model what its code can use here.
    fn prompt_snippet(&self) -> Option<String> {
        None
    }

    /// Returns the text that tells a model how its code calls `tools`, or an error if it can't.
    fn describe_tools(&self, _tools: &[ToolSpec]) -> Result<String, ExecutionError> {
        Err(ExecutionError::Unsupported(format!(
            "code that `{}` runs cannot call tools",
            self.name()
        )))
    }

    /// Runs a request.
    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError>;

    /// Runs a request on behalf of a tool call. The provided method refuses files and tools, which
    /// it has no way to pass on.
    async fn execute_with(
        &self,
        request: ExecutionRequest,
        context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        let refuse =
            |what| ExecutionError::Unsupported(format!("`{}` takes no {what}", self.name()));
        if !context.files.is_empty() {
            return Err(refuse("files"));
        }
        if context.tools.is_some() {
            return Err(refuse("tools"));
        }
        self.execute(request).await
    }

    /// Prepares an empty session, unless there is one. Executing does so too.
    async fn start(&self) -> Result<(), ExecutionError> {
        Ok(())
    }

    /// Drops the session and whatever it holds.
    async fn stop(&self) -> Result<(), ExecutionError> {
        Ok(())
    }

    /// Replaces the session with an empty one.
    async fn restart(&self) -> Result<(), ExecutionError> {
        self.stop().await?;
        self.start().await
    }

    /// Tells whether there is a session. An executor that needs none is always running.
    async fn is_running(&self) -> bool {
        true
    }

    /// Returns the memory that the executor holds while it runs no code, if it can tell.
    fn idle_bytes(&self) -> Option<u64> {
        None
    }
}

/// Makes an executor for each conversation. A closure is a factory.
pub trait ExecutorFactory: Send + Sync {
    /// Returns an executor. This must be cheap: start processes when they are first needed.
    ///
    /// All executors of a factory have the same capabilities and grants. If they keep no state, the
    /// factory may return the same one every time.
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError>;
}

impl<F> ExecutorFactory for F
where
    F: Fn() -> Result<Arc<dyn CodeExecutor>, ExecutionError> + Send + Sync,
{
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        self()
    }
}
