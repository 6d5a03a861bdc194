//! Executors that run real CPython, Bash and Node outside the host process.
//!
//! [`BubblewrapExecutor`] isolates each execution on this machine, and needs Linux and the `bwrap`
//! program. [`RemoteExecutor`] sends it to a service, and [`RemoteService`] is the other end of that
//! protocol. Neither keeps anything from one execution to the next. `docs/sandboxes.md` has the
//! threat models and the protocol.
//!
//! ```no_run
//! use adk_core::code::{CodeExecutor, ExecutionRequest};
//! use adk_sandbox::BubblewrapExecutor;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let sandbox = BubblewrapExecutor::builder().languages(["python", "shell"]).build()?;
//! let result = sandbox.execute(ExecutionRequest::new("python".into(), "print(6 * 7)")).await?;
//! assert_eq!(result.stdout, "42\n");
//! # Ok(())
//! # }
//! ```

mod admission;
mod bubblewrap;
mod remote;
mod text;

pub use crate::{
    bubblewrap::{BubblewrapExecutor, BubblewrapExecutorBuilder},
    remote::{RemoteExecutor, RemoteExecutorBuilder, RemoteService},
};
