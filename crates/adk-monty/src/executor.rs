//! The two executors.

use std::{fmt, sync::Arc};

use adk_core::{
    ToolSpec,
    code::{
        BackendCapabilities, CodeExecutor, ExecutionContext, ExecutionError, ExecutionLanguage,
        ExecutionRequest, ExecutionResult, ExecutorFactory, SandboxPolicy,
    },
};
use async_trait::async_trait;
use tokio::sync::Mutex;

use crate::{grants::Grants, prompt, signature::Signature, state::Session};

/// Runs Python snippets one after another on the same variables.
///
/// Snippets apply in the order in which their futures are first polled. One that raises keeps its
/// changes. One that is cut short, or whose future is dropped, is undone.
///
/// The first request fixes the session's mounts, environment, clock and memory. A later one that
/// differs in those is refused until [`restart`](CodeExecutor::restart).
///
/// If requests come with a journal, the variables belong to it: `stop` frees the interpreter, and
/// the next request with that journal brings them back.
pub struct MontyReplExecutor {
    grants: Arc<Grants>,
    session: Mutex<Option<Session>>,
}

impl MontyReplExecutor {
    pub(crate) fn new(grants: Arc<Grants>) -> Self {
        Self { grants, session: Mutex::default() }
    }

    /// Returns the policy that asks for all that this executor was granted, and no more.
    pub fn granted_policy(&self) -> SandboxPolicy {
        self.grants.policy()
    }
}

#[async_trait]
impl CodeExecutor for MontyReplExecutor {
    fn name(&self) -> &str {
        "monty-repl"
    }

    fn capabilities(&self) -> BackendCapabilities {
        self.grants.capabilities(true)
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        *language == ExecutionLanguage::Python
    }

    fn granted_policy(&self) -> SandboxPolicy {
        self.grants.policy()
    }

    fn prompt_snippet(&self) -> Option<String> {
        Some(prompt::snippet(&self.grants, true))
    }

    fn describe_tools(&self, tools: &[ToolSpec]) -> Result<String, ExecutionError> {
        Ok(Signature::describe(&self.grants.signatures(tools)?))
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(
        &self,
        request: ExecutionRequest,
        context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        self.grants.check(&request, &context)?;
        let mut session = self.session.lock().await;
        let session = session.get_or_insert_with(|| Session::new(self.grants.clone(), true));
        session.execute(request, context).await
    }

    async fn start(&self) -> Result<(), ExecutionError> {
        let mut session = self.session.lock().await;
        if session.is_none() {
            *session = Some(Session::started(self.grants.clone()).await?);
        }
        Ok(())
    }

    async fn stop(&self) -> Result<(), ExecutionError> {
        if let Some(session) = self.session.lock().await.take() {
            session.close().await;
        }
        Ok(())
    }

    async fn is_running(&self) -> bool {
        self.session.lock().await.is_some()
    }

    fn idle_bytes(&self) -> Option<u64> {
        self.session.try_lock().ok()?.as_ref().map_or(Some(0), Session::idle_bytes)
    }
}

impl fmt::Debug for MontyReplExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MontyReplExecutor").field(&self.grants).finish()
    }
}

/// Makes [`MontyReplExecutor`]s that have the same grants.
#[derive(Clone, Debug)]
pub struct MontyReplFactory(pub(crate) Arc<Grants>);

impl ExecutorFactory for MontyReplFactory {
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        Ok(Arc::new(MontyReplExecutor::new(self.0.clone())))
    }
}

/// Runs each request on a new interpreter. Requests may run at the same time, and under different
/// policies. It is its own [`ExecutorFactory`].
#[derive(Clone, Debug)]
pub struct MontyOneShotExecutor(pub(crate) Arc<Grants>);

impl MontyOneShotExecutor {
    /// Returns the policy that asks for all that this executor was granted, and no more.
    pub fn granted_policy(&self) -> SandboxPolicy {
        self.0.policy()
    }
}

#[async_trait]
impl CodeExecutor for MontyOneShotExecutor {
    fn name(&self) -> &str {
        "monty-one-shot"
    }

    fn capabilities(&self) -> BackendCapabilities {
        self.0.capabilities(false)
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        *language == ExecutionLanguage::Python
    }

    fn granted_policy(&self) -> SandboxPolicy {
        self.0.policy()
    }

    fn prompt_snippet(&self) -> Option<String> {
        Some(prompt::snippet(&self.0, false))
    }

    fn describe_tools(&self, tools: &[ToolSpec]) -> Result<String, ExecutionError> {
        Ok(Signature::describe(&self.0.signatures(tools)?))
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(
        &self,
        request: ExecutionRequest,
        context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        self.0.check(&request, &context)?;
        let mut session = Session::new(self.0.clone(), false);
        let result = session.execute(request, context).await;
        session.close().await;
        result
    }
}

impl ExecutorFactory for MontyOneShotExecutor {
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        Ok(Arc::new(self.clone()))
    }
}
