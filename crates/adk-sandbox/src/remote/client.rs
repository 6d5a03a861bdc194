//! The executor that sends code to a service.

use std::{fmt, sync::Arc};

use adk_core::code::{
    BackendCapabilities, CodeExecutor, ExecutionContext, ExecutionError, ExecutionLanguage,
    ExecutionRequest, ExecutionResult, ExecutorFactory, Isolation, SandboxPolicy,
};
use adk_http::Secrets;
use async_trait::async_trait;
use reqwest::{Client, StatusCode, Url};

use super::{
    RemoteExecutorBuilder,
    wire::{MOST_FILE_BYTES, Refusal, Reply, Request},
};
use crate::{admission, folder, text};

/// The most characters of the service's words that an error repeats.
const MAX_QUOTE: usize = 500;

/// Describes a failure without the URL, which may hold a secret.
pub(super) fn cause(error: reqwest::Error) -> String {
    text::line(&adk_http::cause(error))
}

/// Sends each request to a sandbox service, once. A lost reply is an error and is never retried.
///
/// Its [capabilities](CodeExecutor::capabilities) are what the protocol demands of a service, which
/// it has no way to verify. As an [`ExecutorFactory`] it hands out clones.
#[derive(Clone)]
pub struct RemoteExecutor {
    pub(super) client: Client,
    pub(super) url: Url,
    pub(super) secrets: Secrets,
    pub(super) settings: Arc<RemoteExecutorBuilder>,
}

impl RemoteExecutor {
    /// Configures an executor that posts its requests to `url`.
    pub fn builder(url: impl Into<String>) -> RemoteExecutorBuilder {
        RemoteExecutorBuilder::new(url.into())
    }

    async fn post(&self, body: Vec<u8>) -> Result<(StatusCode, Vec<u8>), ExecutionError> {
        let broken = |error: reqwest::Error| match error.is_connect() {
            true => ExecutionError::Unavailable(format!(
                "cannot reach the sandbox service at {}: {}",
                self.url.origin().ascii_serialization(),
                cause(error)
            )),
            false => lost(cause(error)),
        };
        let request = self.client.post(self.url.clone()).body(body);
        let mut response = request.send().await.map_err(broken)?;
        let (mut reply, limit) = (Vec::new(), self.settings.reply_bytes);
        if !adk_http::read_body(&mut response, &mut reply, limit).await.map_err(broken)? {
            return Err(lost(format!("it exceeded the limit of {limit} bytes")));
        }
        Ok((response.status(), reply))
    }

    /// A server error shows that nothing ran only if it is the service's own, not a proxy's.
    fn refusal(&self, status: StatusCode, body: &[u8]) -> ExecutionError {
        let refusal = serde_json::from_slice::<Refusal>(body).ok();
        let message = refusal.as_ref().map_or(String::new(), |r| format!(": {}", r.message));
        let message = self.quote(&format!("the sandbox service answered {status}{message}"));
        match status.as_u16() {
            401 | 403 => ExecutionError::Denied(message),
            400 | 413 => ExecutionError::Invalid(message),
            422 => ExecutionError::Unsupported(message),
            404 | 405 | 429 | 301 | 307 | 308 => ExecutionError::Unavailable(message),
            503 if refusal.is_some_and(|r| r.error == "unavailable") => {
                ExecutionError::Unavailable(message)
            }
            _ => lost(message),
        }
    }

    fn quote(&self, said: &str) -> String {
        self.secrets.quote(said, MAX_QUOTE)
    }
}

fn lost(reason: impl fmt::Display) -> ExecutionError {
    ExecutionError::Lost(format!("the code may have run, but its result was lost: {reason}"))
}

#[async_trait]
impl CodeExecutor for RemoteExecutor {
    fn name(&self) -> &str {
        "remote"
    }

    fn capabilities(&self) -> BackendCapabilities {
        let mut able = BackendCapabilities::new(Isolation::Remote);
        able.outside_effects = self.settings.outside_effects;
        able.working_folder = true;
        able.overhead += self.settings.overhead;
        (able.supports_files, able.supports_argv, able.supports_stdin) = (true, true, true);
        (able.enforces_filesystem, able.enforces_environment) = (true, true);
        (able.enforces_network, able.enforces_memory, able.enforces_timeout) = (true, true, true);
        able
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        self.settings.languages.contains(language)
    }

    fn granted_policy(&self) -> SandboxPolicy {
        let mut policy = SandboxPolicy::default();
        policy.clock = true;
        policy
    }

    fn prompt_snippet(&self) -> Option<String> {
        let snippet = "Each call runs as a new program in a sandbox with no network. Only files in \
                       the current directory are kept between calls, so print what you need.";
        Some(snippet.into())
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(
        &self,
        request: ExecutionRequest,
        mut context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        admission::check(self, &request, &context)?;
        let own: u64 = context.files.iter().map(|file| file.content().len() as u64).sum();
        let room = MOST_FILE_BYTES.saturating_sub(own);
        let note = folder::add_session_files(&mut context, request.code(), room).await?;
        let id = adk_internal::random_id();
        let body = serde_json::to_vec(&Request::new(&id, &request, &context))
            .map_err(|error| ExecutionError::Invalid(error.to_string()))?;
        tracing::info!(execution = id, trace = context.identifiers.trace, "sending code to run");

        let deadline = request.sandbox.timeout + self.settings.overhead;
        let answer = tokio::time::timeout(deadline, self.post(body)).await;
        let (status, body) =
            answer.map_err(|_| lost(format!("no reply within {deadline:?}")))??;
        if status != StatusCode::OK {
            return Err(self.refusal(status, &body));
        }
        match serde_json::from_slice::<Reply>(&body) {
            Ok(reply) if reply.id == id => {
                let mut result = reply.open(&request.sandbox).map_err(lost)?;
                result.notes.extend(note);
                Ok(result)
            }
            Ok(_) => Err(lost("the reply is to another request")),
            Err(error) => Err(lost(self.quote(&format!("the reply is malformed: {error}")))),
        }
    }
}

impl ExecutorFactory for RemoteExecutor {
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        Ok(Arc::new(self.clone()))
    }
}

impl fmt::Debug for RemoteExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.url.origin().ascii_serialization();
        f.debug_struct("RemoteExecutor").field("origin", &origin).finish_non_exhaustive()
    }
}
