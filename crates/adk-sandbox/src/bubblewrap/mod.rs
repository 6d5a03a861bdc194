//! The executor that isolates code with bubblewrap.

mod builder;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod jail;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported_repl.rs"
)]
mod repl;

use std::{fmt, sync::Arc, thread, time::Instant};

use adk_core::code::{
    Access, BackendCapabilities, CodeExecutor, ExecutionContext, ExecutionError, ExecutionLanguage,
    ExecutionRequest, ExecutionResult, ExecutorFactory, Isolation, SandboxPolicy,
};
use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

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

    /// Waits until fewer executions run than may.
    async fn slot(&self) -> Result<OwnedSemaphorePermit, ExecutionError> {
        let slot = Arc::clone(&self.slots).acquire_owned();
        let Ok(Ok(slot)) = tokio::time::timeout(self.settings.queue_timeout, slot).await else {
            let most = self.settings.concurrency;
            return Err(ExecutionError::Unavailable(format!(
                "the sandbox is busy: it runs at most {most} at once"
            )));
        };
        Ok(slot)
    }

    /// Tells a model of the packages and the mounts.
    fn describe_grants(&self) -> String {
        let mut text = match self.jail.packages() {
            [] => String::new(),
            packages => format!(" Python has {}.", packages.join(", ")),
        };
        for mount in &self.settings.mounts {
            let verb = if mount.access == Access::ReadWrite { "read and write" } else { "read" };
            text += &format!(" You can {verb} the files under {}.", mount.path);
        }
        text
    }
}

/// Logs who runs what, and returns the execution's id.
fn log_start(request: &ExecutionRequest, context: &ExecutionContext) -> String {
    let (id, who) = (adk_internal::random_id(), &context.identifiers);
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
    id
}

fn log_end(id: &str, started: Instant, result: &Result<ExecutionResult, ExecutionError>) {
    let (ms, ending) = (started.elapsed().as_millis(), result.as_ref().map(|r| r.status));
    tracing::info!(execution = id, ms, ?ending, "a sandbox has ended");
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
        (able.filters_system_calls, able.working_folder) = (true, true);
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
        let snippet = "Each call runs as a new program in a sandbox with no network. Only files in \
                       the current directory are kept between calls, so print what you need.";
        Some(format!("{snippet}{}", self.describe_grants()))
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.execute_with(request, ExecutionContext::default()).await
    }

    async fn execute_with(
        &self,
        request: ExecutionRequest,
        mut context: ExecutionContext,
    ) -> Result<ExecutionResult, ExecutionError> {
        crate::admission::check(self, &request, &context)?;
        let slot = self.slot().await?;
        let own_files = context.files.len();
        let room = self.settings.folder_bytes();
        let note = crate::folder::add_session_files(&mut context, request.code(), room).await?;
        let id = log_start(&request, &context);

        // The kernel kills the sandbox when the thread that started it ends. A thread of its own
        // lives exactly long enough, and keeps the limits even while the runtime is blocked.
        let (sender, receiver) = oneshot::channel();
        let (jail, log) = (Arc::clone(&self.jail), tracing::dispatcher::get_default(Clone::clone));
        let supervise = move || {
            let _log = tracing::dispatcher::set_default(&log);
            let started = Instant::now();
            let (own, of_session) = context.files.split_at(own_files);
            let of_session = context.session_files.as_ref().map(|_| of_session);
            let mut result = jail.run(&request, own, of_session, &|| sender.is_closed());
            if let Ok(result) = &mut result {
                result.notes.extend(note);
            }
            log_end(&id, started, &result);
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

/// Makes a CPython REPL for each conversation, in a sandbox of its own.
///
/// Variables last from one snippet to the next, and are stored with the session. The REPLs share
/// one limit on snippets that run at once. [`BubblewrapExecutorBuilder::build_repl_factory`] makes one.
///
/// A snippet that calls tools runs again after an approval or a crash, and is undone if it then
/// makes other calls, or fewer. The order of a set and the numbers of `random` are the same again.
/// The clock, `uuid4` and the content of a mount may not be.
///
/// It is not run again if it may have written to a mounted folder. After a crash, that is any
/// snippet with a writable mount. After an approval, it is one during which the mount changed, or
/// whose mounts have over 20,000 entries.
#[derive(Clone, Debug)]
pub struct CPythonReplFactory(BubblewrapExecutor);

impl ExecutorFactory for CPythonReplFactory {
    fn create(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        Ok(repl::new(self.0.clone()))
    }
}
