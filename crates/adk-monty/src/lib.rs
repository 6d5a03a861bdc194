//! Python executors on the [Monty](https://github.com/pydantic/monty) interpreter.
//!
//! A [`MontyReplExecutor`] keeps variables from one snippet to the next, and a
//! [`MontyOneShotExecutor`] starts afresh each time. Code reaches only what the
//! [`MontyExecutorBuilder`] grants. Give the builder a [`Worker`] for code that a model wrote: the
//! interpreter then runs in a confined process, and a snippet that hangs, crashes or eats memory
//! is undone without harm to the host or to earlier variables.
//!
//! ```standalone_crate
//! use adk_core::code::{CodeExecutor, ExecutionLanguage, ExecutionRequest};
//! use adk_monty::{MontyExecutorBuilder, Worker};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     adk_monty::run_worker_if_requested();
//!
//!     let repl = MontyExecutorBuilder::new().worker(Worker::current_exe()).build_repl()?;
//!     let python = |code| repl.execute(ExecutionRequest::new(ExecutionLanguage::Python, code));
//!     tokio::runtime::Runtime::new()?.block_on(async {
//!         python("squares = [n * n for n in range(4)]").await?;
//!         assert_eq!(python("sum(squares)").await?.output, Some(14.into()));
//!         Ok(())
//!     })
//! }
//! ```

mod builder;
mod executor;
mod folder;
mod function;
mod grants;
mod host;
mod link;
mod os;
mod prompt;
mod protocol;
mod record;
mod script;
mod signature;
mod snippet;
mod state;
mod worker;

pub use crate::{
    builder::MontyExecutorBuilder,
    executor::{MontyOneShotExecutor, MontyReplExecutor, MontyReplFactory},
    function::HostFunction,
    script::Script,
    worker::{Worker, run_worker_if_requested},
};
