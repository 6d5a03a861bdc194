//! The service's end of the protocol.

use std::{fmt, sync::Arc, time::Duration};

use adk_core::code::{CodeExecutor, ExecutionError};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::wire::{Reply, Request};

const SHORTEST_TOKEN: usize = 16;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);
const MOST_OUTPUT_BYTES: usize = 8 << 20;

/// Puts an executor behind the protocol that [`RemoteExecutor`](crate::RemoteExecutor) speaks.
///
/// It is tied to no HTTP server: pass each `POST` to [`handle`](Self::handle). The crate's
/// `service` example does so with axum.
#[derive(Clone)]
pub struct RemoteService {
    executor: Arc<dyn CodeExecutor>,
    /// Digests are compared, so the time that takes says nothing about the token.
    token: [u8; 32],
}

impl RemoteService {
    /// The largest request that is accepted. Have the HTTP server stop reading there.
    pub const MAX_REQUEST_BYTES: usize = 32 << 20;

    /// Serves `executor`, with all its grants, to whoever shows `token`.
    ///
    /// The token must have at least 16 bytes. The executor must keep no state, which would pass
    /// from one client to the next, and must enforce its time limit.
    pub fn new(executor: impl CodeExecutor + 'static, token: &str) -> Result<Self, ExecutionError> {
        let (able, token) = (executor.capabilities(), token.trim());
        if token.len() < SHORTEST_TOKEN {
            let problem = format!("the service's token must have at least {SHORTEST_TOKEN} bytes");
            return Err(ExecutionError::Invalid(problem));
        }
        if able.persistent_state || !able.enforces_timeout {
            let problem = "a service's executor must keep no state, and enforce its time limit";
            return Err(ExecutionError::Unsupported(problem.into()));
        }
        Ok(Self { executor: Arc::new(executor), token: Sha256::digest(token).into() })
    }

    /// Tells whether an `Authorization` header is the right one. Ask before reading a body.
    pub fn authorizes(&self, authorization: &str) -> bool {
        authorization.split_once(' ').is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(token)[..] == self.token
        })
    }

    /// Answers one request with an HTTP status and a JSON body. Dropping the future stops the code.
    pub async fn handle(&self, authorization: &str, body: &[u8]) -> (u16, String) {
        let (status, error, message) = if !self.authorizes(authorization) {
            (401, "denied", "the bearer token is missing or wrong".into())
        } else if body.len() > Self::MAX_REQUEST_BYTES {
            (413, "invalid", format!("a request may have {} bytes", Self::MAX_REQUEST_BYTES))
        } else {
            match self.execute(body).await {
                Ok(reply) => return (200, json!(reply).to_string()),
                Err(ExecutionError::Invalid(message)) => (400, "invalid", message),
                Err(ExecutionError::Denied(message)) => (403, "denied", message),
                Err(ExecutionError::Unsupported(message)) => (422, "unsupported", message),
                Err(ExecutionError::Unavailable(message)) => (503, "unavailable", message),
                Err(error) => (500, "lost", error.to_string()),
            }
        };
        (status, json!({"error": error, "message": message}).to_string())
    }

    async fn execute(&self, body: &[u8]) -> Result<Reply, ExecutionError> {
        let request: Request = serde_json::from_slice(body).map_err(|error| {
            ExecutionError::Invalid(format!("the request is malformed: {error}"))
        })?;
        let id = request.id.clone();
        let (request, context) = request.open(self.executor.granted_policy())?;
        let policy = &request.sandbox;
        if policy.timeout > LONGEST_TIMEOUT
            || policy.max_stdout_bytes.max(policy.max_stderr_bytes) > MOST_OUTPUT_BYTES
        {
            return Err(ExecutionError::Denied(format!(
                "this service grants at most {LONGEST_TIMEOUT:?} and {MOST_OUTPUT_BYTES} bytes of \
                 each output stream"
            )));
        }
        Ok(Reply::new(id, self.executor.execute_with(request, context).await?))
    }
}

impl fmt::Debug for RemoteService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut service = f.debug_struct("RemoteService");
        service.field("executor", &self.executor.name()).finish_non_exhaustive()
    }
}
