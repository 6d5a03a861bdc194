//! What a bubblewrap sandbox is granted, and its limits.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use adk_core::code::{ExecutionError, ExecutionLanguage, Mount};
use tokio::sync::Semaphore;

use super::{BubblewrapExecutor, CPythonReplFactory, Jail};
use crate::admission::LONGEST_WAIT;

/// The sandbox's own top-level directories, which a mount would cover or be covered by.
const RESERVED: [&str; 9] = ["bin", "code", "dev", "etc", "lib", "lib64", "proc", "tmp", "usr"];
/// pandas takes about 700 MB while it reads a CSV of 100 MB.
const REPL_MEMORY_BYTES: u64 = 2 << 30;

pub(super) struct Settings {
    pub(super) languages: Vec<ExecutionLanguage>,
    pub(super) interpreters: HashMap<ExecutionLanguage, PathBuf>,
    pub(super) bwrap: Option<PathBuf>,
    pub(super) mounts: Vec<Mount>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) memory_bytes: u64,
    is_memory_chosen: bool,
    pub(super) disk_bytes: u64,
    pub(super) returned_bytes: Option<u64>,
    pub(super) processes: u32,
    pub(super) cpu_time: Option<Duration>,
    pub(super) concurrency: usize,
    pub(super) queue_timeout: Duration,
}

/// Configures a [`BubblewrapExecutor`]. Limits on wall-clock time and output come with each request.
#[must_use]
pub struct BubblewrapExecutorBuilder(Settings);

impl Default for BubblewrapExecutorBuilder {
    fn default() -> Self {
        Self(Settings {
            languages: vec![ExecutionLanguage::Python],
            interpreters: HashMap::new(),
            bwrap: None,
            mounts: Vec::new(),
            env: BTreeMap::new(),
            memory_bytes: 512 << 20,
            is_memory_chosen: false,
            disk_bytes: 128 << 20,
            returned_bytes: None,
            processes: 64,
            cpu_time: None,
            concurrency: 4,
            queue_timeout: Duration::from_secs(10),
        })
    }
}

impl BubblewrapExecutorBuilder {
    /// Chooses among `python`, `shell` and `javascript`. Only their runtimes are in the sandbox.
    pub fn languages(
        mut self,
        all: impl IntoIterator<Item = impl Into<ExecutionLanguage>>,
    ) -> Self {
        self.0.languages = all.into_iter().map(Into::into).collect();
        self
    }

    /// Uses this interpreter, such as a virtual environment's Python, instead of the system's.
    pub fn interpreter(
        mut self,
        language: impl Into<ExecutionLanguage>,
        program: impl Into<PathBuf>,
    ) -> Self {
        self.0.interpreters.insert(language.into(), program.into());
        self
    }

    /// Uses this `bwrap` program instead of the system's.
    pub fn bwrap(mut self, program: impl Into<PathBuf>) -> Self {
        self.0.bwrap = Some(program.into());
        self
    }

    /// Grants a host directory.
    pub fn mount(mut self, mount: Mount) -> Self {
        self.0.mounts.push(mount);
        self
    }

    /// Grants an environment value.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.env.insert(name.into(), value.into());
        self
    }

    /// Limits the memory of all of an execution's processes together. The default is 512 MiB,
    /// and 2 GiB for a REPL.
    pub fn max_memory_bytes(mut self, bytes: u64) -> Self {
        (self.0.memory_bytes, self.0.is_memory_chosen) = (bytes, true);
        self
    }

    /// Limits the working area and `/tmp` together, and any one file. The default is 128 MiB.
    /// A session's files get room of their own, up to twice as much.
    pub fn max_disk_bytes(mut self, bytes: u64) -> Self {
        self.0.disk_bytes = bytes;
        self
    }

    /// Limits the files that come back, together. By default all come back that go to a session,
    /// and otherwise 4 MiB.
    pub fn max_returned_bytes(mut self, bytes: u64) -> Self {
        self.0.returned_bytes = Some(bytes);
        self
    }

    /// Limits an execution's processes and threads together. The default is 64.
    pub fn max_processes(mut self, count: u32) -> Self {
        self.0.processes = count;
        self
    }

    /// Limits the processor time of all of an execution's processes together. The default is the
    /// request's time limit plus one second.
    pub fn max_cpu_time(mut self, time: Duration) -> Self {
        self.0.cpu_time = Some(time);
        self
    }

    /// Limits how many executions run at once. The default is 4.
    pub fn max_concurrent(mut self, count: usize) -> Self {
        self.0.concurrency = count;
        self
    }

    /// Sets how long a request waits for its turn before it is refused. The default is 10 seconds.
    pub fn queue_timeout(mut self, timeout: Duration) -> Self {
        self.0.queue_timeout = timeout;
        self
    }

    /// Finds the runtimes and starts one trial sandbox, blocking until it ends. If anything cannot
    /// be enforced on this machine, the error says why.
    pub fn build(self) -> Result<BubblewrapExecutor, ExecutionError> {
        self.0.check().map_err(ExecutionError::Invalid)?;
        let settings = Arc::new(self.0);
        let jail = Arc::new(Jail::new(Arc::clone(&settings))?);
        let slots = Arc::new(Semaphore::new(settings.concurrency));
        Ok(BubblewrapExecutor { jail, settings, slots })
    }

    /// Does what [`build`](Self::build) does, for Python whose variables last. It must be 3.10 or
    /// later. Other languages only add programs that it can start.
    pub fn build_repl_factory(mut self) -> Result<CPythonReplFactory, ExecutionError> {
        if !self.0.languages.contains(&ExecutionLanguage::Python) {
            return Err(ExecutionError::Invalid(
                "the REPL needs `python` among its languages".into(),
            ));
        }
        if !self.0.is_memory_chosen {
            self.0.memory_bytes = REPL_MEMORY_BYTES;
        }
        self.build().map(CPythonReplFactory)
    }
}

impl Settings {
    /// Returns the most that a session's files may take of a working folder.
    pub(super) fn folder_bytes(&self) -> u64 {
        2 * self.disk_bytes
    }

    /// Returns how many files, and how many bytes, one run may give back.
    pub(super) fn returnable(&self, to_session: bool) -> (usize, u64) {
        let (files, bytes) =
            if to_session { (1000, self.disk_bytes + self.folder_bytes()) } else { (64, 4 << 20) };
        (files, self.returned_bytes.unwrap_or(bytes))
    }

    fn check(&self) -> Result<(), String> {
        let sizes = 1 << 20..=1 << 40;
        let cpu_time_fits =
            self.cpu_time.is_none_or(|time| !time.is_zero() && time <= LONGEST_WAIT);
        let rules = [
            (!self.languages.is_empty(), "the sandbox needs at least one language"),
            (sizes.contains(&self.memory_bytes), "the memory limit must be 1 MiB to 1 TiB"),
            (sizes.contains(&self.disk_bytes), "the disk limit must be 1 MiB to 1 TiB"),
            ((1..=4096).contains(&self.processes), "the process limit must be 1 to 4096"),
            ((1..=4096).contains(&self.concurrency), "the concurrency limit must be 1 to 4096"),
            (cpu_time_fits, "the processor time limit must be above zero and at most 24 hours"),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(rule.into());
        }
        if let Some(language) = self.interpreters.keys().find(|l| !self.languages.contains(l)) {
            return Err(format!("`{language}` has an interpreter but is not among the languages"));
        }
        for (name, value) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                return Err(format!("the environment value {name:?} has a forbidden character"));
            }
        }
        for (index, Mount { path, .. }) in self.mounts.iter().enumerate() {
            let segments: Vec<_> = path.strip_prefix('/').unwrap_or_default().split('/').collect();
            if segments.iter().any(|s| matches!(*s, "" | "." | "..") || s.contains('\0')) {
                return Err(format!("the mount path {path:?} must be a plain one such as /data"));
            }
            if RESERVED.contains(&segments[0]) {
                return Err(format!("cannot mount at {path:?}: the sandbox uses /{}", segments[0]));
            }
            let nested = |a: &str, b: &str| Path::new(a).starts_with(b);
            let mut earlier = self.mounts[..index].iter().map(|other| &other.path);
            if let Some(other) = earlier.find(|other| nested(other, path) || nested(path, other)) {
                return Err(format!("the mount paths {other:?} and {path:?} overlap"));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for BubblewrapExecutorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("BubblewrapExecutorBuilder");
        builder.field("languages", &self.0.languages).finish_non_exhaustive()
    }
}
