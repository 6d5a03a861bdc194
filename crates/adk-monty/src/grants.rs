//! The ceiling that a builder set, and the checks of a request against it.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use adk_core::{
    ToolSpec,
    code::{
        Access, BackendCapabilities, ExecutionContext, ExecutionError, ExecutionLanguage,
        ExecutionRequest, Isolation, Mount, SandboxPolicy,
    },
    json::too_deep,
};
use monty_fs::MountRoot;

use crate::{
    HostFunction,
    signature::{Signature, is_builtin},
};

/// Whether a worker can limit its memory and filter its system calls on this platform.
pub(crate) const CONFINED: bool = cfg!(target_os = "linux");

const MAX_CODE_BYTES: usize = 1 << 20;
const MAX_STDOUT_BYTES: usize = 16 << 20;
/// With less, the interpreter can't be relied on to compile a snippet.
const MIN_MEMORY_BYTES: u64 = 8 << 20;

pub(crate) struct Grants {
    /// The worker, or `None` to run in this process.
    pub program: Option<PathBuf>,
    pub mounts: Vec<(Mount, MountRoot)>,
    pub environment: BTreeMap<String, String>,
    pub clock: bool,
    /// `None` where no limit can be enforced.
    pub memory: Option<u64>,
    pub functions: Vec<HostFunction>,
}

impl Grants {
    pub(crate) fn policy(&self) -> SandboxPolicy {
        let mut policy = SandboxPolicy::default();
        policy.mounts = self.mounts.iter().map(|(mount, _)| mount.clone()).collect();
        policy.environment = self.environment.keys().cloned().collect();
        policy.clock = self.clock;
        policy.max_memory_bytes = self.memory;
        policy
    }

    pub(crate) fn capabilities(&self, persistent: bool) -> BackendCapabilities {
        let in_worker = self.program.is_some();
        let mut capabilities = BackendCapabilities::new(if in_worker {
            Isolation::Process
        } else {
            Isolation::InProcess
        });
        capabilities.persistent_state = persistent;
        capabilities.outside_effects = self.functions.iter().any(|function| function.has_effect)
            || self.mounts.iter().any(|(mount, _)| mount.access == Access::ReadWrite);
        if persistent {
            capabilities.overhead = std::time::Duration::from_secs(30);
        }
        capabilities.supports_input = true;
        capabilities.supports_tools = true;
        capabilities.supports_rehearsal = true;
        capabilities.working_folder = true;
        capabilities.enforces_timeout = in_worker;
        capabilities.enforces_memory = self.memory.is_some();
        capabilities.enforces_filesystem = true;
        capabilities.enforces_network = true;
        capabilities.enforces_environment = true;
        capabilities.enforces_clock = true;
        capabilities.filters_system_calls = in_worker && CONFINED;
        capabilities
    }

    pub(crate) fn check(
        &self,
        request: &ExecutionRequest,
        context: &ExecutionContext,
    ) -> Result<(), ExecutionError> {
        if request.language != ExecutionLanguage::Python {
            let language = &request.language;
            return Err(ExecutionError::Unsupported(format!("Monty runs python, not {language}")));
        }
        self.capabilities(false).check(request, context)?;
        request.sandbox.check_within(&self.policy())?;
        check_memory(request.sandbox.max_memory_bytes)?;
        let rules = [
            (request.code().len() > MAX_CODE_BYTES, "the code must be at most 1 MiB"),
            (request.input.as_ref().is_some_and(too_deep), "the input is nested too deeply"),
            (
                request.sandbox.max_stdout_bytes > MAX_STDOUT_BYTES,
                "the output limit must be at most 16 MiB",
            ),
        ];
        match rules.into_iter().find(|(broken, _)| *broken) {
            Some((_, rule)) => Err(ExecutionError::Invalid(rule.into())),
            None => Ok(()),
        }
    }

    /// Returns how `tools` look from Python, and refuses two callables of one name.
    pub(crate) fn signatures(&self, tools: &[ToolSpec]) -> Result<Vec<Signature>, ExecutionError> {
        let signatures: Vec<_> = tools
            .iter()
            .map(|tool| {
                Signature::of_tool(&tool.name, &tool.description, &tool.schema).avoiding(is_builtin)
            })
            .collect();
        let functions = self.functions.iter().map(|function| &function.signature);
        let mut names: Vec<_> = functions.chain(&signatures).map(|s| &s.name).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(ExecutionError::Invalid(format!(
                "two tools or host functions would both be `{}` in Python",
                pair[0]
            ))),
            None => Ok(signatures),
        }
    }
}

pub(crate) fn check_memory(bytes: Option<u64>) -> Result<(), ExecutionError> {
    if bytes.is_some_and(|bytes| !(MIN_MEMORY_BYTES..=1 << 40).contains(&bytes)) {
        return Err(ExecutionError::Invalid("the memory limit must be from 8 MiB to 1 TiB".into()));
    }
    Ok(())
}

/// The values of the environment may be secret, so only the policy is shown.
impl fmt::Debug for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grants")
            .field("worker", &self.program)
            .field("policy", &self.policy())
            .field("functions", &self.functions)
            .finish()
    }
}
