//! The executors, tested through a real worker.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod calls;
mod folder;
mod gather;
mod grants;
mod hostile;
mod lifecycle;
#[cfg(target_os = "linux")]
mod process;
mod programs;
mod released;
mod state;
mod subset;
mod values;

use adk_core::{
    code::{
        CodeExecutor, ExecutionContext, ExecutionLanguage, ExecutionRequest, ExecutionResult,
        ExecutionStatus,
    },
    tool::MemoryJournal,
};
use adk_monty::{MontyExecutorBuilder, MontyReplExecutor, Worker};
use serde_json::Value;

const WORKER: &str = env!("CARGO_BIN_EXE_adk-monty-worker");

fn builder() -> MontyExecutorBuilder {
    MontyExecutorBuilder::new().worker(Worker::at(WORKER))
}

fn repl() -> MontyReplExecutor {
    builder().build_repl().unwrap()
}

/// Asks for all that `executor` was granted.
fn request(executor: &dyn CodeExecutor, code: &str) -> ExecutionRequest {
    ExecutionRequest::new(ExecutionLanguage::Python, code).with_policy(executor.granted_policy())
}

async fn run(executor: &dyn CodeExecutor, code: &str) -> ExecutionResult {
    executor.execute(request(executor, code)).await.unwrap()
}

async fn eval(executor: &dyn CodeExecutor, code: &str) -> Value {
    let result = run(executor, code).await;
    assert_eq!(result.status, ExecutionStatus::Success, "{code}: {result:?}");
    result.output.unwrap_or_default()
}

/// Returns the last line of the traceback.
async fn raised(executor: &dyn CodeExecutor, code: &str) -> String {
    let result = run(executor, code).await;
    assert_eq!(result.status, ExecutionStatus::Failed, "{code}: {result:?}");
    result.traceback.unwrap().lines().last().unwrap().into()
}

fn context(journal: &MemoryJournal, call: &str) -> ExecutionContext {
    let mut context = ExecutionContext::default();
    context.journal = Some(std::sync::Arc::new(journal.for_call(call)));
    context.session_files = Some(journal.files().clone());
    context.call_id = Some(call.into());
    context
}

async fn run_in(
    executor: &dyn CodeExecutor,
    journal: &MemoryJournal,
    code: &str,
) -> ExecutionResult {
    executor.execute_with(request(executor, code), context(journal, code)).await.unwrap()
}

#[track_caller]
fn assert_says(text: impl std::fmt::Debug, words: &str) {
    assert!(format!("{text:?}").contains(words), "{text:?} does not say {words:?}");
}
