//! What an executor accepts and what it enforces.

use std::time::Duration;

use super::{ExecutionContext, ExecutionError, ExecutionRequest};

/// What stands between the code and the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// An interpreter in the host's own process. Code that crashes it crashes the host.
    InProcess,
    /// An interpreter in a process of its own.
    Process,
    /// Namespaces, a container or a virtual machine on this host.
    Container,
    /// A service elsewhere.
    Remote,
}

/// What an executor accepts and what it enforces. Start from [`new`](Self::new), which claims
/// nothing, and set what is true.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackendCapabilities {
    /// What stands between the code and the host.
    pub isolation: Isolation,
    /// Whether a request sees the variables of earlier ones.
    pub persistent_state: bool,
    /// Whether code can change anything outside the executor, other than by calling tools through
    /// the gate: by a writable mount, the network, or a host function with an effect.
    pub outside_effects: bool,
    /// How much longer than the code's time limit an answer may take: to queue, to start, and to
    /// restore and save state. It is 2 seconds unless it is set.
    pub overhead: Duration,
    /// Whether [`ExecutionRequest::stdin`] is honoured.
    pub supports_stdin: bool,
    /// Whether [`ExecutionRequest::argv`] is honoured.
    pub supports_argv: bool,
    /// Whether [`ExecutionRequest::input`] is honoured.
    pub supports_input: bool,
    /// Whether [`ExecutionContext::files`] are honoured.
    pub supports_files: bool,
    /// Whether [`ExecutionContext::session_files`] are the code's working folder.
    pub working_folder: bool,
    /// Whether [`ExecutionContext::tools`] are honoured.
    pub supports_tools: bool,
    /// Whether [`ExecutionContext::rehearsal`] keeps the code from its outside effects.
    pub supports_rehearsal: bool,
    /// Whether code that overruns its time is stopped whatever it is doing. Without this, the
    /// caller gets a timeout but the code may go on using the processor.
    pub enforces_timeout: bool,
    /// Whether the memory limit is a hard one.
    pub enforces_memory: bool,
    /// Whether code is kept from the host's files, mounts aside.
    pub enforces_filesystem: bool,
    /// Whether code is kept from the network unless it is granted.
    pub enforces_network: bool,
    /// Whether code is kept from the host's environment variables.
    pub enforces_environment: bool,
    /// Whether code is kept from the clock unless it is granted.
    pub enforces_clock: bool,
    /// Whether the kernel filters system calls, so that the limits outlast a fault in the
    /// interpreter.
    pub filters_system_calls: bool,
}

impl BackendCapabilities {
    /// Describes a backend that takes only code, enforces nothing and may have outside effects.
    pub fn new(isolation: Isolation) -> Self {
        Self {
            isolation,
            persistent_state: false,
            outside_effects: true,
            overhead: Duration::from_secs(2),
            supports_stdin: false,
            supports_argv: false,
            supports_input: false,
            supports_files: false,
            working_folder: false,
            supports_tools: false,
            supports_rehearsal: false,
            enforces_timeout: false,
            enforces_memory: false,
            enforces_filesystem: false,
            enforces_network: false,
            enforces_environment: false,
            enforces_clock: false,
            filters_system_calls: false,
        }
    }

    /// Refuses a request with a part that such a backend would have to ignore, or with a limit
    /// that it can't enforce. An executor calls this before it runs anything.
    pub fn check(
        &self,
        request: &ExecutionRequest,
        context: &ExecutionContext,
    ) -> Result<(), ExecutionError> {
        let policy = &request.sandbox;
        let needs = [
            (request.stdin.is_some(), self.supports_stdin, "take standard input"),
            (!request.argv.is_empty(), self.supports_argv, "take command-line arguments"),
            (request.input.is_some(), self.supports_input, "take an input value"),
            (!context.files.is_empty(), self.supports_files, "take files"),
            (context.tools.is_some(), self.supports_tools, "call tools"),
            (policy.max_memory_bytes.is_some(), self.enforces_memory, "enforce a memory limit"),
            (!policy.network, self.enforces_network, "keep code from the network"),
            (true, self.enforces_filesystem, "keep code from the host's files"),
            (true, self.enforces_environment, "keep code from the host's environment"),
        ];
        match needs.into_iter().find(|(needed, able, _)| *needed && !able) {
            Some((.., what)) => {
                Err(ExecutionError::Unsupported(format!("this executor cannot {what}")))
            }
            None => Ok(()),
        }
    }
}
