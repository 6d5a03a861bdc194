//! A sandbox whose Python does one task after another, and is frozen between them.

use std::{
    fs::File,
    io,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use adk_core::code::{ExecutionError, ExecutionLanguage, ExecutionResult, SandboxPolicy};
use adk_internal::lock;
use rustix::process::{Signal, pidfd_send_signal};
use tokio::sync::oneshot;

use super::{
    Jail, ending,
    launch::{self, Sandbox},
    not_set_up, usage,
    watch::{self, Limit, Run, Watch},
};

/// The ids, in the sandbox, of its first process and of Python.
const INIT: &str = "1";
const PYTHON: &str = "2";
const FROZEN_INTERVAL: Duration = Duration::from_millis(250);
/// A frozen sandbox uses none. This allows for the rounding of the kernel's figures.
const FROZEN_CPU_TIME: Duration = Duration::from_millis(50);
const FREEZE_TIMEOUT: Duration = Duration::from_secs(5);

/// What the files that Python will be sent need, whatever the disk limit is.
#[derive(Clone, Copy)]
pub(in crate::bubblewrap) struct Room {
    pub(in crate::bubblewrap) in_all: u64,
    pub(in crate::bubblewrap) largest: u64,
}

/// Dropping it kills every process in it.
pub(in crate::bubblewrap) struct Resident {
    jail: Arc<Jail>,
    shared: Arc<Shared>,
    supervisor: Thread,
    /// The limit that ended it, and its exit code.
    end: oneshot::Receiver<(Option<Limit>, Option<i32>)>,
}

struct Shared {
    sandbox: Sandbox,
    state: Mutex<State>,
}

struct State {
    watch: Watch,
    is_frozen: bool,
}

impl Resident {
    /// Starts Python on the first of `files`, with the number of `channel` as its argument.
    pub(in crate::bubblewrap) async fn start(
        jail: Arc<Jail>,
        policy: SandboxPolicy,
        files: &'static [(&str, &str)],
        room: Room,
        channel: UnixStream,
    ) -> Result<Self, ExecutionError> {
        let (started, resident) = oneshot::channel();
        // The kernel kills the sandbox when the thread that started it ends.
        let supervise = move || {
            let shared = match launch(&jail, &policy, files, room, channel) {
                Ok(shared) => Arc::new(shared),
                Err(error) => return drop(started.send(Err(error))),
            };
            let (ended, end) = oneshot::channel();
            let resident =
                Self { jail, shared: shared.clone(), supervisor: thread::current(), end };
            drop(started.send(Ok(resident)));
            let stopped_at = shared.supervise().unwrap_or(None);
            let _ = ended.send((stopped_at, shared.sandbox.finish().unwrap_or(None)));
        };
        thread::Builder::new().name("adk-sandbox".into()).spawn(supervise).map_err(not_set_up)?;
        let resident = resident.await.unwrap_or_else(|error| Err(io::Error::other(error)));
        resident.map_err(not_set_up)
    }

    /// Begins a task under the policy's limits on time and output. Only a snippet is held to the
    /// configured processor time, which may be too short to load its variables in.
    pub(in crate::bubblewrap) fn begin(&self, policy: &SandboxPolicy, is_snippet: bool) {
        let job = self.jail.job(Vec::new(), policy);
        let cpu_time = if is_snippet { job.cpu_time } else { policy.timeout };
        let (sandbox, mut state) = (&self.shared.sandbox, lock(&self.shared.state));
        state.watch.take_output(sandbox, policy);
        state.watch.deadline = Some(Instant::now() + policy.timeout);
        state.watch.cpu_time = self.shared.cpu_time() + cpu_time;
        state.is_frozen = false;
        signal(&self.shared.python(), Signal::CONT);
        self.supervisor.unpark();
    }

    /// Stops the task's clock while the host waits for something else.
    pub(in crate::bubblewrap) async fn off_the_clock<T>(&self, wait: impl Future<Output = T>) -> T {
        let (deadline, since) = (lock(&self.shared.state).watch.deadline.take(), Instant::now());
        let done = wait.await;
        lock(&self.shared.state).watch.deadline = deadline.map(|time| time + since.elapsed());
        done
    }

    /// Stops Python and kills every other process. If that cannot be done, it kills them all.
    pub(in crate::bubblewrap) async fn freeze(&self) {
        let (since, mut before) = (Instant::now(), Vec::new());
        lock(&self.shared.state).watch.deadline = None;
        while since.elapsed() < FREEZE_TIMEOUT {
            let Ok(all) = self.shared.processes() else { break };
            for process in &all {
                let is_python = process.ends_with(PYTHON);
                signal(process, if is_python { Signal::STOP } else { Signal::KILL });
            }
            // A process that forks and ends can slip through one look, but changes the next.
            if all == before && all.iter().all(|process| is_still(process)) {
                let mut state = lock(&self.shared.state);
                state.watch.cpu_time = self.shared.cpu_time() + FROZEN_CPU_TIME;
                state.is_frozen = true;
                return;
            }
            before = all;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.shared.sandbox.kill();
    }

    pub(in crate::bubblewrap) fn is_alive(&self) -> bool {
        usage::state(&self.shared.python()) == Some('T')
    }

    /// Returns the memory of its processes, and of its folders, which are in memory too.
    pub(in crate::bubblewrap) fn held_bytes(&self) -> Option<u64> {
        let sandbox = &self.shared.sandbox;
        let processes = usage::measure(&sandbox.processes, u64::MAX).ok()?;
        Some(processes.memory_bytes + usage::stored_bytes(&sandbox.scratch).ok()?)
    }

    /// Describes a task that came to its end. If it failed, `symptom` has the words by which a
    /// limit of the kernel's shows.
    pub(in crate::bubblewrap) fn result(
        &self,
        policy: &SandboxPolicy,
        symptom: Option<&str>,
    ) -> ExecutionResult {
        let mut run = self.run(policy, None, Some(symptom.is_some().into()));
        run.stderr.tail = symptom.unwrap_or_default().into();
        self.describe(run, policy)
    }

    /// Kills what is left, and describes the task that this cuts short.
    pub(in crate::bubblewrap) async fn end(mut self, policy: &SandboxPolicy) -> ExecutionResult {
        self.kill();
        let (stopped_at, exit_code) = (&mut self.end).await.unwrap_or_default();
        self.describe(self.run(policy, stopped_at, exit_code), policy)
    }

    fn run(
        &self,
        policy: &SandboxPolicy,
        stopped_at: Option<Limit>,
        exit_code: Option<i32>,
    ) -> Run {
        let (stdout, stderr) =
            lock(&self.shared.state).watch.take_output(&self.shared.sandbox, policy);
        Run { stopped_at, exit_code, stdout, stderr }
    }

    fn describe(&self, run: Run, policy: &SandboxPolicy) -> ExecutionResult {
        let disk_full = usage::is_full(&self.shared.sandbox.scratch);
        ending::describe(run, disk_full, &self.jail.job(Vec::new(), policy), &self.jail.settings)
    }

    fn kill(&self) {
        self.shared.sandbox.kill();
        lock(&self.shared.state).is_frozen = false;
        self.supervisor.unpark();
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.kill();
    }
}

fn launch(
    jail: &Jail,
    policy: &SandboxPolicy,
    files: &'static [(&str, &str)],
    room: Room,
    channel: UnixStream,
) -> io::Result<Shared> {
    let python = jail.base.runtimes.get(&ExecutionLanguage::Python);
    let python = python.ok_or_else(|| io::Error::other("it has no Python"))?;
    let mut job = jail.job(vec![python.program.clone().into(), files[0].0.into()], policy);
    job.files = files.iter().map(|(path, text)| (path.to_string(), text.as_bytes())).collect();
    job.scratch_bytes += room.in_all;
    job.file_bytes = job.file_bytes.max(room.largest);
    job.channel = Some(channel.into());
    let sandbox = launch::start(jail, &job)?;
    let state = Mutex::new(State { watch: Watch::new(&sandbox, &job)?, is_frozen: false });
    Ok(Shared { sandbox, state })
}

impl Shared {
    /// Returns when the sandbox has ended, or must be stopped.
    fn supervise(&self) -> io::Result<Option<Limit>> {
        loop {
            if lock(&self.state).is_frozen {
                thread::park_timeout(FROZEN_INTERVAL);
            }
            let pipes = lock(&self.state).watch.open_pipes(&self.sandbox);
            let ended = watch::wait(&self.sandbox, &pipes)?;
            let mut state = lock(&self.state);
            state.watch.read(&self.sandbox);
            // A timer's signal can wake a process that was stopped.
            if ended || (state.is_frozen && !self.processes()?.iter().all(|p| is_still(p))) {
                return Ok(None);
            } else if let Some(limit) = state.watch.check(&self.sandbox)? {
                return Ok(Some(limit));
            }
        }
    }

    /// Returns every process but the first, which code cannot change.
    fn processes(&self) -> io::Result<Vec<PathBuf>> {
        let mut all = usage::processes(&self.sandbox.processes)?;
        all.retain(|process| !process.ends_with(INIT));
        Ok(all)
    }

    fn python(&self) -> PathBuf {
        usage::path_of(&self.sandbox.processes).join(PYTHON)
    }

    fn cpu_time(&self) -> Duration {
        usage::measure(&self.sandbox.processes, u64::MAX).map_or(Duration::ZERO, |it| it.cpu_time)
    }
}

fn is_still(process: &Path) -> bool {
    let expected = if process.ends_with(PYTHON) { 'T' } else { 'Z' };
    usage::state(process).is_none_or(|state| state == expected)
}

/// A process's folder serves as a descriptor of it. This fails only if the process has ended.
fn signal(process: &Path, signal: Signal) {
    let _ = File::open(process).map(|process| pidfd_send_signal(process, signal));
}
