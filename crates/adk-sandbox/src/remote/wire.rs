//! The protocol's messages, as `docs/sandboxes.md` describes them.

use std::time::Duration;

use adk_core::code::{
    CodeFile, ExecutionContext, ExecutionError, ExecutionRequest, ExecutionResult, ExecutionStatus,
    SandboxPolicy,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text;

/// In Base64, and with the rest of a request, this much stays within what a service accepts.
pub(super) const MOST_FILE_BYTES: u64 = 20 << 20;

/// A service refuses a field that it does not know, since that may be a limit.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    pub(super) id: String,
    language: String,
    code: String,
    #[serde(default)]
    argv: Vec<String>,
    stdin_base64: Option<String>,
    #[serde(default)]
    files: Vec<File>,
    limits: Limits,
    #[serde(default)]
    identifiers: Identifiers,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    timeout_ms: u64,
    stdout_bytes: usize,
    stderr_bytes: usize,
    memory_bytes: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Identifiers {
    invocation: Option<String>,
    session: Option<String>,
    trace: Option<String>,
    principal: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct File {
    name: String,
    base64: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub(super) id: String,
    status: ExecutionStatus,
    #[serde(default)]
    stdout: String,
    #[serde(default)]
    stderr: String,
    #[serde(default)]
    stdout_truncated: bool,
    #[serde(default)]
    stderr_truncated: bool,
    exit_code: Option<i32>,
    #[serde(default, deserialize_with = "adk_core::json::exact_option")]
    output: Option<Value>,
    traceback: Option<String>,
    #[serde(default)]
    files: Vec<File>,
    #[serde(default)]
    removed: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    effect_free: bool,
}

/// The body of any answer but 200.
#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub(super) error: String,
    pub(super) message: String,
}

impl Request {
    pub(super) fn new(id: &str, request: &ExecutionRequest, context: &ExecutionContext) -> Self {
        let (policy, who) = (&request.sandbox, context.identifiers.clone());
        Self {
            id: id.into(),
            language: request.language.to_string(),
            code: request.code().into(),
            argv: request.argv.clone(),
            stdin_base64: request.stdin.as_ref().map(|bytes| STANDARD.encode(bytes)),
            files: encode(&context.files),
            limits: Limits {
                timeout_ms: policy.timeout.as_nanos().div_ceil(1_000_000) as u64,
                stdout_bytes: policy.max_stdout_bytes,
                stderr_bytes: policy.max_stderr_bytes,
                memory_bytes: policy.max_memory_bytes,
            },
            identifiers: Identifiers {
                invocation: who.invocation,
                session: who.session,
                trace: who.trace,
                principal: who.principal,
            },
        }
    }

    /// Returns the request under the service's own grants and the client's limits.
    pub(super) fn open(
        self,
        mut policy: SandboxPolicy,
    ) -> Result<(ExecutionRequest, ExecutionContext), ExecutionError> {
        policy.timeout = Duration::from_millis(self.limits.timeout_ms);
        policy.max_stdout_bytes = self.limits.stdout_bytes;
        policy.max_stderr_bytes = self.limits.stderr_bytes;
        policy.max_memory_bytes = self.limits.memory_bytes;
        let mut request = ExecutionRequest::new((*self.language).into(), self.code);
        (request.sandbox, request.argv) = (policy, self.argv);
        request.stdin = self.stdin_base64.as_deref().map(bytes).transpose()?;
        request.identity = Some(self.id);

        let mut context = ExecutionContext::default();
        context.files = decode(self.files)?;
        let (who, sent) = (&mut context.identifiers, self.identifiers);
        (who.invocation, who.session) = (sent.invocation, sent.session);
        (who.trace, who.principal) = (sent.trace, sent.principal);
        Ok((request, context))
    }
}

impl Reply {
    pub(super) fn new(id: String, result: ExecutionResult) -> Self {
        Self {
            id,
            status: result.status,
            stdout: result.stdout,
            stderr: result.stderr,
            stdout_truncated: result.stdout_truncated,
            stderr_truncated: result.stderr_truncated,
            exit_code: result.exit_code,
            output: result.output,
            traceback: result.traceback,
            files: encode(&result.files),
            removed: result.removed,
            notes: result.notes,
            effect_free: result.effect_free,
        }
    }

    /// Returns the result, within the policy's limits whether or not the service kept to them.
    pub(super) fn open(
        mut self,
        policy: &SandboxPolicy,
    ) -> Result<ExecutionResult, ExecutionError> {
        let mut result = ExecutionResult::new(self.status);
        result.stdout_truncated =
            text::cut(&mut self.stdout, policy.max_stdout_bytes) || self.stdout_truncated;
        result.stderr_truncated =
            text::cut(&mut self.stderr, policy.max_stderr_bytes) || self.stderr_truncated;
        (result.stdout, result.stderr) = (self.stdout, self.stderr);
        (result.output, result.traceback) = (self.output, self.traceback);
        (result.exit_code, result.effect_free) = (self.exit_code, self.effect_free);
        (result.files, result.notes) = (decode(self.files)?, self.notes);
        result.removed = self.removed;
        Ok(result)
    }
}

fn encode(files: &[CodeFile]) -> Vec<File> {
    let encode =
        |f: &CodeFile| File { name: f.name().into(), base64: STANDARD.encode(f.content()) };
    files.iter().map(encode).collect()
}

fn decode(files: Vec<File>) -> Result<Vec<CodeFile>, ExecutionError> {
    files.into_iter().map(|file| CodeFile::new(file.name, bytes(&file.base64)?)).collect()
}

fn bytes(base64: &str) -> Result<Vec<u8>, ExecutionError> {
    STANDARD.decode(base64).map_err(|error| ExecutionError::Invalid(format!("bad Base64: {error}")))
}
