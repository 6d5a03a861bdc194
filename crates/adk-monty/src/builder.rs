//! Sets the ceiling of what code may reach.

use std::{collections::BTreeMap, fmt, sync::Arc};

use adk_core::code::{ExecutionError, Mount};
use monty_fs::MountRoot;

use crate::{
    HostFunction, MontyOneShotExecutor, MontyReplExecutor, MontyReplFactory, Script, Worker,
    grants::{self, CONFINED, Grants},
};

const DEFAULT_MEMORY_BYTES: u64 = 256 << 20;

/// Sets the ceiling of what code may reach, and builds executors. A request's policy can ask for
/// less, and is refused if it asks for more.
///
/// By default nothing is granted and the interpreter runs in this process, where hostile code can
/// crash the program or use up its memory. Set a [`worker`](Self::worker) to prevent that.
#[derive(Clone, Default)]
#[must_use]
pub struct MontyExecutorBuilder {
    worker: Option<Worker>,
    mounts: Vec<Mount>,
    environment: BTreeMap<String, String>,
    clock: bool,
    memory: Option<u64>,
    functions: Vec<HostFunction>,
}

impl MontyExecutorBuilder {
    /// Starts with no grants.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs each interpreter in a process of its own.
    pub fn worker(mut self, worker: Worker) -> Self {
        self.worker = Some(worker);
        self
    }

    /// Grants a directory. Neither `..` nor a symbolic link leads out of it.
    pub fn mount(mut self, mount: Mount) -> Self {
        self.mounts.push(mount);
        self
    }

    /// Grants a value for `os.getenv`. Once code reads it, it is stored with the session.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// Grants or withholds `datetime.now()` and `date.today()`. Local time is UTC.
    pub fn clock(mut self, granted: bool) -> Self {
        self.clock = granted;
        self
    }

    /// Sets the hard limit on an interpreter's memory, in place of 256 MiB. Only a worker on Linux
    /// can enforce one, so building fails with any other.
    pub fn max_memory_bytes(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Grants a function.
    pub fn function(mut self, function: HostFunction) -> Self {
        self.functions.push(function);
        self
    }

    /// Builds an executor that keeps variables from one snippet to the next.
    ///
    /// Its first request fixes its mounts, environment, clock and memory until it is restarted. A
    /// request for a limit that it can't enforce is refused before any code runs.
    ///
    /// It is restored by replaying its recorded snippets, which get the very bytes that they first
    /// read. Once a replay would take over 100 ms, and eight times as long as the last dump took,
    /// the interpreter is dumped, and only later records are replayed. A dump has a SHA-256
    /// checksum, and is ignored if it is damaged or from another release of Monty. If a record is
    /// unreadable, or a snippet fails or gives another result on replay, the rest is restored.
    ///
    /// A snippet is replayed by the rules under which it began, so a release that adds a module or
    /// changes `gather` changes no stored variable. An alias of `asyncio` that was made under older
    /// rules keeps them until it is imported again.
    pub fn build_repl(self) -> Result<MontyReplExecutor, ExecutionError> {
        self.grants().map(MontyReplExecutor::new)
    }

    /// Builds a factory of such executors, from which a toolset makes one for each conversation.
    pub fn build_repl_factory(self) -> Result<MontyReplFactory, ExecutionError> {
        self.grants().map(MontyReplFactory)
    }

    /// Builds an executor that gives every request a new interpreter.
    pub fn build_one_shot(self) -> Result<MontyOneShotExecutor, ExecutionError> {
        self.grants().map(MontyOneShotExecutor)
    }

    /// Builds the code of a workflow from a script of up to 1 MiB. It fails on a syntax error, and
    /// on a writable mount or a function that has an effect.
    pub fn build_script(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        code: impl Into<String>,
    ) -> Result<Script, ExecutionError> {
        Script::new(name.into(), description.into(), code.into(), self.grants()?)
    }

    fn grants(self) -> Result<Arc<Grants>, ExecutionError> {
        let can_limit = self.worker.is_some() && CONFINED;
        if self.memory.is_some() && !can_limit {
            let why = "only a worker on Linux can enforce a memory limit";
            return Err(ExecutionError::Unsupported(why.into()));
        }
        grants::check_memory(self.memory)?;
        let grants = Grants {
            program: self.worker.as_ref().map(Worker::program).transpose()?,
            mounts: self.mounts.into_iter().map(open).collect::<Result<_, _>>()?,
            environment: self.environment,
            clock: self.clock,
            memory: can_limit.then(|| self.memory.unwrap_or(DEFAULT_MEMORY_BYTES)),
            functions: self.functions,
        };
        let policy = grants.policy();
        policy.check_within(&policy)?;
        grants.signatures(&[])?;
        Ok(Arc::new(grants))
    }
}

fn open(mut mount: Mount) -> Result<(Mount, MountRoot), ExecutionError> {
    let root = MountRoot::open(&mount.path, &mount.host).map_err(|error| {
        ExecutionError::Invalid(format!("cannot mount a folder at `{}`: {error}", mount.path))
    })?;
    mount.path = root.virtual_path().into();
    Ok((mount, root))
}

impl fmt::Debug for MontyExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MontyExecutorBuilder")
            .field("worker", &self.worker)
            .field("mounts", &self.mounts)
            .finish_non_exhaustive()
    }
}
