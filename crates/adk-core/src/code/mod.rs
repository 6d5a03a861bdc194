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
/// await; the executor then stops the code, cleans up and takes the next request.
///
/// # Writing an executor
///
/// `adk_testing::executor_contract!` checks these rules for one that runs Python.
///
/// Before any code runs, a request is honoured in every part or refused:
///
/// - A language that is not [supported](Self::supports_language), or a part or a limit that the
///   [capabilities](BackendCapabilities::check) do not claim, is [`ExecutionError::Unsupported`].
/// - More than was granted, or a time limit of zero, gets the error of
///   [`SandboxPolicy::check_within`]. A memory limit that the executor cannot give is refused too.
///   Its own [`granted_policy`](Self::granted_policy) is accepted.
///
/// Then:
///
/// - Output comes back as it was written, NUL and carriage returns too, and each stream by itself.
///   What is over a stream's limit is cut between characters and marked as truncated. That is no
///   failure, and needs no note. Empty code succeeds.
/// - An exception or a syntax error is [`ExecutionStatus::Failed`], with the output so far. The
///   `traceback`, or else `stderr`, has its name and its line in the code as it was sent.
/// - Code that is stopped at its limit is [`ExecutionStatus::Timeout`] or
///   [`ExecutionStatus::OutOfMemory`], and the next request runs.
/// - Requests that come at the same time each get their own result.
/// - A request sees the variables of earlier ones exactly if
///   [`persistent_state`](BackendCapabilities::persistent_state) is claimed.
/// - Code cannot read or change the host's files, or see its environment, beyond the policy.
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
    ///
    /// The code finds the context's `files` under their names. It finds the `session_files` only if
    /// [`working_folder`](BackendCapabilities::working_folder) is claimed; otherwise it runs without
    /// them. Its changes to those, and nothing else, are either made there or returned in the
    /// result's `files` and `removed`.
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

    /// Replaces the session with an empty one, which has no variables.
    async fn restart(&self) -> Result<(), ExecutionError> {
        self.stop().await?;
        self.start().await
    }

    /// Tells whether there is a session, as there is after [`start`](Self::start). An executor that
    /// needs none is always running.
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
