//! What to run.

use std::fmt;

use serde_json::Value;

use super::SandboxPolicy;

/// What to run, and under which policy. It can be written as a literal, so it will gain no field.
#[derive(Clone, Debug, PartialEq)]
pub struct ExecutionRequest {
    /// The code's language.
    pub language: ExecutionLanguage,
    /// The code.
    pub payload: ExecutionPayload,
    /// Command-line arguments.
    pub argv: Vec<String>,
    /// Standard input.
    pub stdin: Option<Vec<u8>>,
    /// A value that the code sees as the variable `input`.
    pub input: Option<Value>,
    /// What the code may reach, and for how long.
    pub sandbox: SandboxPolicy,
    /// A label for the executor's log. It grants nothing.
    pub identity: Option<String>,
}

impl ExecutionRequest {
    /// Makes a request that holds only `code`, under the default policy.
    pub fn new(language: ExecutionLanguage, code: impl Into<String>) -> Self {
        Self {
            language,
            payload: ExecutionPayload::Source { code: code.into() },
            argv: Vec::new(),
            stdin: None,
            input: None,
            sandbox: SandboxPolicy::default(),
            identity: None,
        }
    }

    /// Returns the request under another policy.
    pub fn with_policy(self, sandbox: SandboxPolicy) -> Self {
        Self { sandbox, ..self }
    }

    /// Returns the source text.
    pub fn code(&self) -> &str {
        let ExecutionPayload::Source { code } = &self.payload;
        code
    }
}

/// The form in which code is given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExecutionPayload {
    /// Source text.
    Source {
        /// The text.
        code: String,
    },
}

/// A programming language. Make one from its name with `into()`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExecutionLanguage {
    /// `python`
    Python,
    /// `javascript`
    JavaScript,
    /// `shell`
    Shell,
    /// Any other, by the name that its executor knows.
    #[non_exhaustive]
    Other(String),
}

impl ExecutionLanguage {
    /// Returns the name by which models and configuration files know the language.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "javascript",
            Self::Shell => "shell",
            Self::Other(name) => name,
        }
    }
}

impl From<&str> for ExecutionLanguage {
    fn from(name: &str) -> Self {
        let known = [Self::Python, Self::JavaScript, Self::Shell];
        known.into_iter().find(|l| l.as_str() == name).unwrap_or_else(|| Self::Other(name.into()))
    }
}

impl fmt::Display for ExecutionLanguage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
