//! How code ended, and what it produced.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CodeFile;

/// How code ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExecutionStatus {
    /// It ran to its end.
    Success,
    /// It raised an exception or exited with a code other than zero.
    Failed,
    /// It was stopped at its time limit.
    Timeout,
    /// It was stopped at its memory limit.
    OutOfMemory,
    /// It was stopped at another limit, which a note names.
    LimitExceeded,
    /// The interpreter died.
    Crashed,
}

impl ExecutionStatus {
    /// Tells whether the code was stopped from outside, at a point that it did not choose.
    pub fn is_cut_short(self) -> bool {
        !matches!(self, Self::Success | Self::Failed)
    }
}

/// How code ended, and what it produced.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ExecutionResult {
    /// How it ended.
    pub status: ExecutionStatus,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// Whether there was more standard output than the policy keeps.
    pub stdout_truncated: bool,
    /// Whether there was more standard error than the policy keeps.
    pub stderr_truncated: bool,
    /// The value of the last expression, in a backend that has one and unless it is Python's `None`.
    pub output: Option<Value>,
    /// The uncaught exception, as the language prints it.
    pub traceback: Option<String>,
    /// The exit code, in a backend that runs a program.
    pub exit_code: Option<i32>,
    /// The files that the code made or changed in its working area.
    pub files: Vec<CodeFile>,
    /// The names of the session's files that the code removed.
    pub removed: Vec<String>,
    /// What else the model should know: a hint, a rollback, a file that was too large to return.
    pub notes: Vec<String>,
    /// Whether the executor knows that this run had no
    /// [outside effect](super::BackendCapabilities::outside_effects), although it could have had.
    pub effect_free: bool,
}

impl ExecutionResult {
    /// Makes a result that holds only a status.
    pub fn new(status: ExecutionStatus) -> Self {
        Self {
            status,
            stdout: String::new(),
            stderr: String::new(),
            stdout_truncated: false,
            stderr_truncated: false,
            output: None,
            traceback: None,
            exit_code: None,
            files: Vec::new(),
            removed: Vec::new(),
            notes: Vec::new(),
            effect_free: false,
        }
    }
}
