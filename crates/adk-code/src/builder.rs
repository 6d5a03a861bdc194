//! Checks a configuration against its executor, and makes the toolset.

use std::{fmt, sync::Arc, time::Duration};

use adk_core::{
    Effect, ToolSpec,
    code::{
        CodeExecutor, ExecutionContext, ExecutionError, ExecutionLanguage, ExecutionRequest,
        ExecutorFactory, Isolation, SandboxPolicy,
    },
};

use crate::{
    CodeToolset, Limits,
    arguments::Contract,
    pool::{Capacity, Pool},
    tool::ExecuteCode,
};

const NAME: &str = "execute_code";
/// The tool's own deadline comes first, because it knows more about what happened.
const RUNNER_MARGIN: Duration = Duration::from_secs(2);

const MAX_IDLE: usize = 128;
/// The most idle executors that cannot tell their memory.
const MAX_IDLE_UNMEASURED: usize = 16;
const MAX_IDLE_BYTES: u64 = 256 << 20;

/// Builds a [`CodeToolset`].
#[must_use]
pub struct CodeToolsetBuilder {
    factory: Box<dyn ExecutorFactory>,
    languages: Option<Vec<ExecutionLanguage>>,
    limits: Limits,
    grace: Option<Duration>,
    policy: Option<SandboxPolicy>,
    callable: Vec<ToolSpec>,
    max_executors: Option<usize>,
    max_idle: Option<usize>,
    max_idle_bytes: Option<u64>,
    parallel_safe: bool,
    needs_approval: bool,
    passes_principal: bool,
    allows_in_process: bool,
}

impl CodeToolsetBuilder {
    pub(crate) fn new(factory: Box<dyn ExecutorFactory>) -> Self {
        Self {
            factory,
            languages: None,
            limits: Limits::default(),
            grace: None,
            policy: None,
            callable: Vec::new(),
            max_executors: None,
            max_idle: None,
            max_idle_bytes: None,
            parallel_safe: false,
            needs_approval: false,
            passes_principal: false,
            allows_in_process: false,
        }
    }

    /// Sets the languages that a model may use. By default they are those of Python, JavaScript and
    /// shell that the executor runs. With only one, the model need not name it.
    pub fn languages(
        mut self,
        languages: impl IntoIterator<Item: Into<ExecutionLanguage>>,
    ) -> Self {
        self.languages = Some(languages.into_iter().map(Into::into).collect());
        self
    }

    /// Sets all limits of a call.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets [`Limits::timeout`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// Sets how long after the timeout an executor that has not answered is given up on. By default
    /// that is the executor's own [overhead](crate::BackendCapabilities::overhead).
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = Some(grace);
        self
    }

    /// Asks for less than the executor was granted. Time and output still follow the [`Limits`].
    pub fn policy(mut self, policy: SandboxPolicy) -> Self {
        self.policy = Some(policy);
        self
    }

    /// Lets the code call these tools, which the agent must have. Each call passes the gate. The
    /// code can call the agent's deferred tools without this.
    pub fn tools(mut self, specs: impl IntoIterator<Item = ToolSpec>) -> Self {
        self.callable.extend(specs);
        self
    }

    /// Sets how many executors there may be, busy and idle together. A call that finds all of them
    /// busy waits for as long as its [timeout](Self::timeout), and then fails without having run.
    /// By default only the idle ones are limited.
    pub fn max_executors(mut self, count: usize) -> Self {
        self.max_executors = Some(count);
        self
    }

    /// Sets how many executors are kept while their conversations run no code. The default is
    /// [`max_executors`](Self::max_executors) or else 128, but 16 of a kind that cannot
    /// [tell its memory](CodeExecutor::idle_bytes). One of those that were used longest ago is
    /// dropped first, and is made again when it is needed.
    ///
    /// It is picked at random from the older half, so that one session too many in a rotation does
    /// not make every turn restore its variables.
    pub fn max_idle_executors(mut self, count: usize) -> Self {
        self.max_idle = Some(count);
        self
    }

    /// Sets the memory that the idle executors may hold together. The default is what one of them
    /// may use, and at least 256 MiB. The one that was used last is kept whatever its size.
    pub fn max_idle_bytes(mut self, bytes: u64) -> Self {
        self.max_idle_bytes = Some(bytes);
        self
    }

    /// Lets calls run at the same time as other parallel-safe ones. Set it only if the executor
    /// bounds and isolates concurrent runs itself.
    pub fn parallel_safe(mut self) -> Self {
        self.parallel_safe = true;
        self
    }

    /// Makes each call wait for a person's approval.
    pub fn needs_approval(mut self) -> Self {
        self.needs_approval = true;
        self
    }

    /// Tells the executor the user's id, as the principal.
    pub fn pass_principal(mut self) -> Self {
        self.passes_principal = true;
        self
    }

    /// Accepts an executor that runs code in this process, where a few lines from a model can crash
    /// the program or use up its memory.
    pub fn allow_in_process(mut self) -> Self {
        self.allows_in_process = true;
        self
    }

    /// Checks the configuration, and builds the toolset. No code runs and no process starts.
    pub fn build(self) -> Result<CodeToolset, ExecutionError> {
        self.limits.check()?;
        let executor = self.factory.create()?;
        let capabilities = executor.capabilities();
        if capabilities.isolation == Isolation::InProcess && !self.allows_in_process {
            return Err(ExecutionError::Denied(format!(
                "`{}` would run a model's code inside this process; give it a worker, or accept \
                 that with `allow_in_process()`",
                executor.name()
            )));
        }
        let policy = self.checked_policy(&*executor)?;
        let contract = Contract {
            languages: self.checked_languages(&*executor)?,
            takes_stdin: capabilities.supports_stdin,
            takes_files: capabilities.supports_files,
            limits: self.limits.clone(),
        };
        let deadline = policy.timeout.saturating_add(self.grace.unwrap_or(capabilities.overhead));
        let capacity = self.checked_capacity(&policy)?;
        let wait = self.max_executors.map_or(Duration::ZERO, |_| policy.timeout);

        let mut spec =
            ToolSpec::new(NAME, self.description(&*executor, &contract)?, contract.schema());
        spec.effect =
            if capabilities.outside_effects { Effect::Mutating } else { Effect::ReadOnly };
        spec.rehearses = capabilities.supports_rehearsal;
        spec.parallel_safe = self.parallel_safe;
        spec.needs_approval = self.needs_approval;
        spec.timeout = Some(deadline.saturating_add(wait).saturating_add(RUNNER_MARGIN));
        spec.calls = self.callable.iter().map(|tool| tool.name.clone()).collect();
        Ok(CodeToolset(Arc::new(ExecuteCode {
            spec,
            contract,
            policy,
            deadline,
            pool: Arc::new(Pool::new(self.factory, capacity)),
            callable: self.callable.into(),
            passes_principal: self.passes_principal,
        })))
    }

    fn checked_capacity(&self, policy: &SandboxPolicy) -> Result<Capacity, ExecutionError> {
        if self.max_executors == Some(0) {
            return Err(ExecutionError::Invalid("there must be room for one executor".into()));
        }
        let usual_bytes = policy.max_memory_bytes.unwrap_or(0).max(MAX_IDLE_BYTES);
        let idle_bytes = self.max_idle_bytes.unwrap_or(usual_bytes);
        let unmeasured = self.max_idle.unwrap_or(MAX_IDLE_UNMEASURED).max(1);
        Ok(Capacity {
            total: self.max_executors.unwrap_or(usize::MAX),
            idle: self.max_idle.or(self.max_executors).unwrap_or(MAX_IDLE),
            idle_bytes,
            unknown_bytes: idle_bytes / unmeasured as u64,
        })
    }

    fn checked_policy(&self, executor: &dyn CodeExecutor) -> Result<SandboxPolicy, ExecutionError> {
        let granted = executor.granted_policy();
        let mut policy = self.policy.as_ref().unwrap_or(&granted).clone();
        policy.timeout = self.limits.timeout;
        let share = self.limits.max_output_bytes / 4;
        policy.max_stdout_bytes = policy.max_stdout_bytes.min(share);
        policy.max_stderr_bytes = policy.max_stderr_bytes.min(share);
        policy.check_within(&granted)?;
        // The executor may not check this itself, and a policy that is not enforced is an error.
        let request = ExecutionRequest::new(ExecutionLanguage::Python, "").with_policy(policy);
        executor.capabilities().check(&request, &ExecutionContext::default())?;
        Ok(request.sandbox)
    }

    fn checked_languages(
        &self,
        executor: &dyn CodeExecutor,
    ) -> Result<Vec<ExecutionLanguage>, ExecutionError> {
        use ExecutionLanguage::{JavaScript, Python, Shell};
        let known =
            [Python, JavaScript, Shell].into_iter().filter(|l| executor.supports_language(l));
        let mut languages = Vec::new();
        for language in self.languages.clone().unwrap_or_else(|| known.collect()) {
            if !executor.supports_language(&language) {
                let name = executor.name();
                return Err(ExecutionError::Unsupported(format!(
                    "`{name}` does not run `{language}`"
                )));
            }
            if !languages.contains(&language) {
                languages.push(language);
            }
        }
        if languages.is_empty() {
            return Err(ExecutionError::Invalid("the list of languages must not be empty".into()));
        }
        Ok(languages)
    }

    fn description(
        &self,
        executor: &dyn CodeExecutor,
        contract: &Contract,
    ) -> Result<String, ExecutionError> {
        let mut text = format!("Runs {} code.", contract.names().join(" or "));
        if let Some(snippet) = executor.prompt_snippet() {
            text = format!("{text} {snippet}");
        }
        if self.callable.iter().any(|tool| tool.name == NAME) {
            return Err(ExecutionError::Invalid(format!("code cannot call `{NAME}` itself")));
        }
        if !self.callable.is_empty() {
            text = format!("{text}\n{}", executor.describe_tools(&self.callable)?);
        }
        Ok(text)
    }
}

impl fmt::Debug for CodeToolsetBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeToolsetBuilder").field("limits", &self.limits).finish_non_exhaustive()
    }
}
