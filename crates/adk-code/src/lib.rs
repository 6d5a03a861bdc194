//! The `execute_code` tool: it checks what a model asks for, and hands it to an executor.
//!
//! Build a [`CodeToolset`] from a factory of [`CodeExecutor`]s and give it to an agent. Each
//! conversation gets an executor of its own. The feature `embedded-python` brings the executors of
//! `adk-monty`, which can also be used without the tool:
//!
//! ```
//! # #[cfg(feature = "embedded-python")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use adk_code::{
//!     CodeExecutor, ExecutionLanguage, ExecutionPayload, ExecutionRequest,
//!     MontyExecutorBuilder, SandboxPolicy,
//! };
//!
//! let executor = MontyExecutorBuilder::new().build_repl()?;
//! let request = |code: &str| ExecutionRequest {
//!     language: ExecutionLanguage::Python,
//!     payload: ExecutionPayload::Source { code: code.to_string() },
//!     argv: vec![],
//!     stdin: None,
//!     input: None,
//!     sandbox: SandboxPolicy::strict_python(),
//!     identity: None,
//! };
//! executor.execute(request("x = 41")).await?;
//! let result = executor.execute(request("x + 1")).await?;
//! assert_eq!(result.output, Some(serde_json::json!(42)));
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "embedded-python"))]
//! # fn main() {}
//! ```

mod arguments;
mod builder;
mod deferred;
mod folder;
mod gate;
mod limits;
mod pool;
mod report;
mod stopwatch;
mod tool;

pub use adk_core::code::{
    Access, BackendCapabilities, CodeExecutor, CodeFile, ExecutionContext, ExecutionError,
    ExecutionLanguage, ExecutionPayload, ExecutionRequest, ExecutionResult, ExecutionStatus,
    ExecutorFactory, Identifiers, Isolation, Mount, SandboxPolicy, ToolCalls,
};
#[cfg(feature = "embedded-python")]
pub use adk_monty::{
    HostFunction, MontyExecutorBuilder, MontyOneShotExecutor, MontyReplExecutor, MontyReplFactory,
    Script, Worker, run_worker_if_requested,
};

pub use crate::{builder::CodeToolsetBuilder, limits::Limits, tool::CodeToolset};
