//! A CPython REPL in the sandbox. Its other half is the crate's `python` folder.
//!
//! A [`session`] applies each snippet through an [`interpreter`], to which it speaks over a
//! [`channel`]. It serves the snippet's [`folder`] and [`calls`], and keeps a [`record`] of them.
//! The host never looks inside a snapshot.

mod calls;
mod channel;
mod folder;
mod interpreter;
mod mounts;
mod record;
mod session;

use std::{io, sync::Arc, time::Instant};

use adk_core::{
    StoreError, ToolSpec,
    code::{
        Access, BackendCapabilities, CodeExecutor, ExecutionContext, ExecutionError,
        ExecutionLanguage, ExecutionRequest, ExecutionResult, ExecutionStatus, SandboxPolicy,
    },
};
use adk_internal::Signature;
use async_trait::async_trait;
use tokio::sync::{Mutex, OwnedSemaphorePermit};

use self::{
    interpreter::UPKEEP_TIMEOUT,
    session::{MOST_RESTORES, Session},
};
use super::{BubblewrapExecutor, log_end, log_start};

pub(super) fn new(sandbox: BubblewrapExecutor) -> Arc<dyn CodeExecutor> {
    Arc::new(Repl { sandbox, session: Mutex::default() })
}

struct Repl {
    sandbox: BubblewrapExecutor,
    session: Mutex<Option<Session>>,
}

#[async_trait]
impl CodeExecutor for Repl {
    fn name(&self) -> &str {
        "cpython"
    }

    fn capabilities(&self) -> BackendCapabilities {
        let mut able = self.sandbox.capabilities();
        (able.supports_stdin, able.supports_argv, able.supports_files) = (false, false, false);
        (able.persistent_state, able.supports_tools, able.supports_rehearsal) = (true, true, true);
        able.overhead += UPKEEP_TIMEOUT * (MOST_RESTORES + 2);
        able
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        *language == ExecutionLanguage::Python
    }

    fn granted_policy(&self) -> SandboxPolicy {
        self.sandbox.granted_policy()
    }

    fn prompt_snippet(&self) -> Option<String> {
        let mut text = String::from(
            "Returns what is printed and the last expression. Variables persist between calls. The \
             user's files are in the current directory, and the user gets those written there. \
             There is no network.",
        );
        if self.sandbox.jail.packages().is_empty() {
            text += " Only the standard library is installed.";
        }
        Some(text + &self.sandbox.describe_grants())
    }

    fn describe_tools(&self, tools: &[ToolSpec]) -> Result<String, ExecutionError> {
        Ok(Signature::describe(&calls::signatures(tools)?))
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(
        &self,
        mut request: ExecutionRequest,
        context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        crate::admission::check(self, &request, &context)?;
        if context.rehearsal {
            request.sandbox.network = false;
            request.sandbox.mounts.iter_mut().for_each(|mount| mount.access = Access::ReadOnly);
        }
        let mut session = self.session.lock().await;
        let (id, started) = (log_start(&request, &context), Instant::now());
        let result =
            session.get_or_insert_default().execute(&self.sandbox, &request, &context).await;
        log_end(&id, started, &result);
        result
    }

    async fn start(&self) -> Result<(), ExecutionError> {
        self.session.lock().await.get_or_insert_default();
        Ok(())
    }

    async fn stop(&self) -> Result<(), ExecutionError> {
        self.session.lock().await.take();
        Ok(())
    }

    async fn is_running(&self) -> bool {
        self.session.lock().await.is_some()
    }

    fn idle_bytes(&self) -> Option<u64> {
        self.session.try_lock().ok()?.as_ref().map_or(Some(0), Session::idle_bytes)
    }
}

/// Why the host goes no further with an interpreter.
enum Stop {
    /// Python has ended, or has broken the protocol.
    Broken,
    /// The code broke a rule of the host's, which this note names.
    Limit(String),
    Store(StoreError),
    Error(ExecutionError),
}

impl Stop {
    /// Adds the reason to the result of code that has run, in part at least.
    fn explain(self, mut result: ExecutionResult) -> Result<ExecutionResult, ExecutionError> {
        match self {
            Self::Broken => {}
            Self::Limit(note) => {
                result.status = ExecutionStatus::LimitExceeded;
                (result.notes, result.exit_code) = (vec![note], None);
            }
            Self::Store(error) => return Err(lost(error)),
            Self::Error(error) => return Err(error),
        }
        Ok(result)
    }
}

impl From<io::Error> for Stop {
    fn from(_: io::Error) -> Self {
        Self::Broken
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

fn lost(error: StoreError) -> ExecutionError {
    ExecutionError::Lost(format!("the code ran, but what it did could not be stored: {error}"))
}

/// A snippet's place among those that may run at once.
struct Slot<'a> {
    sandbox: &'a BubblewrapExecutor,
    permit: Option<OwnedSemaphorePermit>,
}

impl<'a> Slot<'a> {
    async fn take(sandbox: &'a BubblewrapExecutor) -> Result<Self, ExecutionError> {
        Ok(Self { sandbox, permit: Some(sandbox.slot().await?) })
    }

    /// Gives up the place while the snippet waits for tools, which may run code themselves.
    async fn lend<T>(&mut self, wait: impl Future<Output = T>) -> T {
        drop(self.permit.take());
        let done = wait.await;
        self.permit = self.sandbox.slots.clone().acquire_owned().await.ok();
        done
    }
}
