//! The executor that isolates code with bubblewrap.

mod builder;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod jail;

use std::{fmt, sync::Arc, thread, time::Instant};

use adk_core::code::{
    Access, BackendCapabilities, CodeExecutor, ExecutionContext, ExecutionError, ExecutionLanguage,
    ExecutionRequest, ExecutionResult, ExecutorFactory, Isolation, SandboxPolicy,
};
use async_trait::async_trait;
use tokio::sync::{Semaphore, oneshot};

pub use self::builder::BubblewrapExecutorBuilder;
use self::{builder::Settings, jail::Jail};

/// The directory in which code starts, and from which its files come back.
const WORK: &str = "/tmp/work";

/// Runs each request in a new bubblewrap sandbox on this machine.
///
/// Clones share one limit on concurrent executions. As an [`ExecutorFactory`] it hands out clones.
#[derive(Clone)]
pub struct BubblewrapExecutor {
    jail: Arc<Jail>,
    settings: Arc<Settings>,
    slots: Arc<Semaphore>,
}

impl BubblewrapExecutor {
    /// Starts from Python alone, with no mounts and the default limits.
    pub fn builder() -> BubblewrapExecutorBuilder {
        BubblewrapExecutorBuilder::default()
    }
}

#[async_trait]
impl CodeExecutor for BubblewrapExecutor {
    fn name(&self) -> &str {
        "bubblewrap"
    }

    fn capabilities(&self) -> BackendCapabilities {
        let mut able = BackendCapabilities::new(Isolation::Container);
        able.outside_effects = self.settings.mounts.iter().any(|m| m.access == Access::ReadWrite);
        (able.supports_stdin, able.supports_argv, able.supports_files) = (true, true, true);
        (able.enforces_timeout, able.enforces_memory, able.enforces_network) = (true, true, true);
        (able.enforces_filesystem, able.enforces_environment) = (true, true);
        able.overhead += self.settings.queue_timeout;
        able.filters_system_calls = true;
        able
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        self.settings.languages.contains(language)
    }

    fn granted_policy(&self) -> SandboxPolicy {
        let mut policy = SandboxPolicy::default();
        policy.max_memory_bytes = Some(self.settings.memory_bytes);
        policy.mounts = self.settings.mounts.clone();
        policy.environment = self.settings.env.keys().cloned().collect();
        policy.clock = true;
        policy
    }

    fn prompt_snippet(&self) -> Option<String> {
        let mut snippet = String::from(
            "Each call runs as a new program in a sandbox with no network. Nothing is kept between \
             calls, so print what you need. Files written in the current directory are returned.",
        );
        for mount in &self.settings.mounts {
            let verb = if mount.access == Access::ReadWrite { "read and write" } else { "read" };
            snippet += &format!(" You can {verb} the files under {}.", mount.path);
        }
        Some(snippet)
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(
        &self,
        request: ExecutionRequest,
        context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        crate::admission::check(self, &request, &context)?;
        let slot = Arc::clone(&self.slots).acquire_owned();
        let Ok(Ok(slot)) = tokio::time::timeout(self.settings.queue_timeout, slot).await else {
            let most = self.settings.concurrency;
            return Err(ExecutionError::Unavailable(format!(
                "the sandbox is busy: it runs at most {most} at once"
            )));
        };

        let (id, who) = (adk_core::internal::random_id(), &context.identifiers);
        tracing::info!(
            execution = id,
            language = request.language.as_str(),
            identity = request.identity,
            invocation = who.invocation,
            session = who.session,
            trace = who.trace,
            principal = who.principal,
            "a sandbox is starting"
        );

        // The kernel kills the sandbox when the thread that started it ends. A thread of its own
        // lives exactly long enough, and keeps the limits even while the runtime is blocked.
        let (sender, receiver) = oneshot::channel();
        let (jail, log) = (Arc::clone(&self.jail), tracing::dispatcher::get_default(Clone::clone));
        let supervise = move || {
            let _log = tracing::dispatcher::set_default(&log);
            let started = Instant::now();
            let result = jail.run(&request, &context.files, &|| sender.is_closed());
            let (ms, ending) = (started.elapsed().as_millis(), result.as_ref().map(|r| r.status));
            tracing::info!(execution = id, ms, ?ending, "a sandbox has ended");
            drop(slot);
            let _ = sender.send(result);
        };
        thread::Builder::new().name("adk-sandbox".into()).spawn(supervise).map_err(|error| {
            ExecutionError::Unavailable(format!("cannot start the sandbox's thread: {error}"))
        })?;
        receiver
            .await
            .map_err(|_| ExecutionError::Lost("the sandbox's supervisor failed".into()))?
    }
}

impl ExecutorFactory for BubblewrapExecutor {
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        Ok(Arc::new(self.clone()))
    }
}

impl fmt::Debug for BubblewrapExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut executor = f.debug_struct("BubblewrapExecutor");
        executor.field("languages", &self.settings.languages).finish_non_exhaustive()
    }
}
