//! The tool, tested against executors that do what each test needs.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod building;
mod capacity;
mod conversations;
mod results;
mod validation;

use std::sync::{Arc, Mutex};

use adk_code::*;
use adk_core::{ToolContext, ToolError, ToolSpec, async_trait};
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

type Outcome = Result<ExecutionResult, ExecutionError>;
type Body = dyn Fn(ExecutionRequest, ExecutionContext) -> BoxFuture<'static, Outcome> + Send + Sync;

/// An executor that records what it is given. It is its own factory.
#[derive(Clone)]
struct Fake {
    capabilities: BackendCapabilities,
    seen: Arc<Mutex<Vec<(ExecutionRequest, ExecutionContext)>>>,
    body: Arc<Body>,
}

impl Fake {
    fn new() -> Self {
        Self::giving(Ok(ExecutionResult::new(ExecutionStatus::Success)))
    }

    fn giving(outcome: Outcome) -> Self {
        Self::doing(move |_, _| std::future::ready(outcome.clone()))
    }

    fn doing<F: Future<Output = Outcome> + Send + 'static>(
        body: impl Fn(ExecutionRequest, ExecutionContext) -> F + Send + Sync + 'static,
    ) -> Self {
        let mut capabilities = BackendCapabilities::new(Isolation::Container);
        (capabilities.supports_stdin, capabilities.supports_files) = (true, true);
        (capabilities.enforces_filesystem, capabilities.enforces_network) = (true, true);
        capabilities.enforces_environment = true;
        let body = Arc::new(move |request, context| body(request, context).boxed());
        Self { capabilities, seen: Arc::default(), body }
    }

    fn builder(&self) -> CodeToolsetBuilder {
        CodeToolset::builder(self.clone()).languages(["python"])
    }

    fn last(&self) -> (ExecutionRequest, ExecutionContext) {
        self.seen.lock().unwrap().last().unwrap().clone()
    }
}

#[async_trait]
impl CodeExecutor for Fake {
    fn name(&self) -> &str {
        "fake"
    }

    fn capabilities(&self) -> BackendCapabilities {
        self.capabilities.clone()
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        ["python", "shell"].contains(&language.as_str())
    }

    fn prompt_snippet(&self) -> Option<String> {
        Some("It is not real.".into())
    }

    fn describe_tools(&self, tools: &[ToolSpec]) -> Result<String, ExecutionError> {
        Ok(format!("It can call {}.", tools[0].name))
    }

    async fn execute(&self, request: ExecutionRequest) -> Outcome {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(&self, request: ExecutionRequest, context: ExecutionContext) -> Outcome {
        self.seen.lock().unwrap().push((request.clone(), context.clone()));
        (self.body)(request, context).await
    }
}

impl ExecutorFactory for Fake {
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        Ok(Arc::new(self.clone()))
    }
}

async fn call(builder: CodeToolsetBuilder, arguments: Value) -> Result<Value, ToolError> {
    let tool = builder.build().unwrap().tool();
    tool.call(arguments, ToolContext::detached()).await.map(|output| output.content)
}

fn any_code() -> Value {
    json!({"code": "1"})
}

#[track_caller]
fn assert_says(text: impl std::fmt::Display, words: &str) {
    assert!(text.to_string().contains(words), "`{text}` does not say `{words}`");
}
