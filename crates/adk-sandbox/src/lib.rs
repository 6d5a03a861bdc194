//! Executors that run real CPython, Bash and Node outside the host process.
//!
//! [`BubblewrapExecutor`] isolates each execution on this machine, and needs Linux and the `bwrap`
//! program. [`RemoteExecutor`] sends it to a service, and [`RemoteService`] is the other end of that
//! protocol. Neither keeps variables from one execution to the next. The REPLs of a
//! [`CPythonReplFactory`] do, in the same sandbox, and [`python_environment`] gets them packages.
//! `docs/sandboxes.md` has the threat models and the protocol, and `docs/cpython.md` has the REPL.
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
mod environment;
mod folder;
mod remote;
mod text;

pub use crate::{
    bubblewrap::{BubblewrapExecutor, BubblewrapExecutorBuilder, CPythonReplFactory},
    environment::python_environment,
    remote::{RemoteExecutor, RemoteExecutorBuilder, RemoteService},
};
