//! Says how a run ended, in terms that a model can act on.

use adk_core::code::{Access, ExecutionResult, ExecutionStatus as Status};

use super::{
    Job, Settings,
    watch::{Limit, MOST_ENTRIES, Run},
};
use crate::text;

/// How the runtimes report that the kernel refused them memory. This only chooses the label.
const NO_MEMORY: [&str; 6] = [
    "MemoryError",
    "out of memory",
    "Fatal process OOM",
    "allocation failed",
    "cannot allocate",
    "std::bad_alloc",
];
const NO_PROCESS: [&str; 3] =
    ["Resource temporarily unavailable", "can't start new thread", "EAGAIN"];
const NO_SPACE: [&str; 2] = ["File too large", "EFBIG"];

pub(super) fn describe(
    run: Run,
    disk_full: bool,
    job: &Job<'_>,
    settings: &Settings,
) -> ExecutionResult {
    let (status, note) = classify(&run, disk_full, job, settings);
    let mut result = ExecutionResult::new(status);
    result.notes.extend(note);
    result.exit_code = run.exit_code.filter(|_| run.stopped_at.is_none());
    result.effect_free = job.policy.mounts.iter().all(|mount| mount.access == Access::ReadOnly);

    result.stdout = String::from_utf8_lossy(&run.stdout.head).into();
    result.stderr = String::from_utf8_lossy(&run.stderr.head).into();
    result.stdout_truncated = text::cut(&mut result.stdout, job.policy.max_stdout_bytes);
    result.stderr_truncated = text::cut(&mut result.stderr, job.policy.max_stderr_bytes);
    if !run.stdout.head.starts_with(result.stdout.as_bytes()) {
        result.notes.push("Bytes of the output that are not UTF-8 were replaced.".into());
    }
    result
}

fn classify(
    run: &Run,
    disk_full: bool,
    job: &Job<'_>,
    settings: &Settings,
) -> (Status, Option<String>) {
    let last_words = String::from_utf8_lossy(&run.stderr.tail);
    let says = |signs: &[&str]| signs.iter().any(|sign| last_words.contains(sign));
    // The first process, a shell, reports a signal as 128 plus its number.
    let signal = run.exit_code.map_or(libc::SIGKILL, |code| code - 128);
    let fatal = [libc::SIGILL, libc::SIGTRAP, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE];
    let memory = || format!("The memory limit is {} bytes.", job.memory_bytes);

    let (status, note) = match run.stopped_at {
        Some(Limit::WallClock) => {
            (Status::Timeout, format!("The time limit is {:?}.", job.policy.timeout))
        }
        Some(Limit::Cpu) => {
            (Status::LimitExceeded, format!("The processor time limit is {:?}.", job.cpu_time))
        }
        Some(Limit::Entries) => {
            (Status::LimitExceeded, format!("The limit is {MOST_ENTRIES} files and folders."))
        }
        Some(Limit::Memory) => (Status::OutOfMemory, memory()),
        None if run.exit_code == Some(0) => return (Status::Success, None),
        None if disk_full || signal == libc::SIGXFSZ || says(&NO_SPACE) => {
            (Status::LimitExceeded, format!("The disk limit is {} bytes.", settings.disk_bytes))
        }
        None if says(&NO_MEMORY) => (Status::OutOfMemory, memory()),
        None if signal == libc::SIGSEGV => {
            let cause = "Some libraries end so when they are refused memory.";
            (
                Status::Crashed,
                format!("The program was ended by signal {signal}. {cause} {}", memory()),
            )
        }
        None if fatal.contains(&signal) || signal == libc::SIGKILL => {
            (Status::Crashed, format!("The program was ended by signal {signal}."))
        }
        None if says(&NO_PROCESS) => {
            (Status::Failed, format!("The limit is {} processes and threads.", settings.processes))
        }
        None => return (Status::Failed, None),
    };
    (status, Some(note))
}
