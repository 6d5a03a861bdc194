//! Reads a running sandbox's output, and stops it at its limits.

use std::{
    io::{self, PipeReader, Read},
    mem,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use adk_core::code::SandboxPolicy;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Job, launch::Sandbox, usage};

const INTERVAL: Duration = Duration::from_millis(20);
const READ_BYTES: usize = 64 << 10;
/// Code can enlarge a pipe to this, by the kernel's default.
const PIPE_BYTES: usize = 1 << 20;
const TAIL_BYTES: usize = 8192;
pub(super) const MOST_ENTRIES: u64 = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limit {
    WallClock,
    Cpu,
    Memory,
    Entries,
}

pub(super) struct Run {
    pub(super) stopped_at: Option<Limit>,
    pub(super) exit_code: Option<i32>,
    pub(super) stdout: Stream,
    pub(super) stderr: Stream,
}

/// The start and the end of an output stream. The rest is read and dropped.
#[derive(Default)]
pub(super) struct Stream {
    pub(super) head: Vec<u8>,
    pub(super) tail: Vec<u8>,
    room: usize,
    closed: bool,
}

impl Stream {
    fn new(limit: usize) -> Self {
        // The extra bytes complete the last character, and show that there was more.
        Self { room: limit.saturating_add(4), ..Self::default() }
    }

    /// Reads once without waiting, and tells whether there was anything.
    fn read(&mut self, mut pipe: &PipeReader, buffer: &mut [u8]) -> bool {
        let Ok(count) = pipe.read(buffer) else { return false };
        self.closed = count == 0;
        self.head.extend_from_slice(&buffer[..count.min(self.room - self.head.len())]);
        self.tail.extend_from_slice(&buffer[count.saturating_sub(TAIL_BYTES)..count]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        !self.closed
    }
}

/// The output of a sandbox so far, and what it may still use.
pub(super) struct Watch {
    stdout: Stream,
    stderr: Stream,
    buffer: Vec<u8>,
    pub(super) deadline: Option<Instant>,
    /// The most processor time since the sandbox started.
    pub(super) cpu_time: Duration,
    memory_bytes: u64,
    measured: Instant,
    suspected: Option<Limit>,
}

impl Watch {
    pub(super) fn new(sandbox: &Sandbox, job: &Job<'_>) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&sandbox.stdout, true)?;
        rustix::io::ioctl_fionbio(&sandbox.stderr, true)?;
        Ok(Self {
            stdout: Stream::new(job.policy.max_stdout_bytes),
            stderr: Stream::new(job.policy.max_stderr_bytes),
            buffer: vec![0; READ_BYTES],
            deadline: Some(Instant::now() + job.policy.timeout),
            cpu_time: job.cpu_time,
            memory_bytes: job.memory_bytes,
            measured: Instant::now(),
            suspected: None,
        })
    }

    pub(super) fn open_pipes<'a>(&self, sandbox: &'a Sandbox) -> Vec<&'a PipeReader> {
        let all = [(&self.stdout, &sandbox.stdout), (&self.stderr, &sandbox.stderr)];
        all.into_iter().filter(|(stream, _)| !stream.closed).map(|(_, pipe)| pipe).collect()
    }

    /// Reads each stream once, and tells whether there was anything.
    pub(super) fn read(&mut self, sandbox: &Sandbox) -> bool {
        self.stdout.read(&sandbox.stdout, &mut self.buffer)
            | self.stderr.read(&sandbox.stderr, &mut self.buffer)
    }

    /// Returns all that was written so far, and keeps of what follows as much as `next` says.
    pub(super) fn take_output(
        &mut self,
        sandbox: &Sandbox,
        next: &SandboxPolicy,
    ) -> (Stream, Stream) {
        for _ in 0..PIPE_BYTES / READ_BYTES {
            if !self.read(sandbox) {
                break;
            }
        }
        (
            mem::replace(&mut self.stdout, Stream::new(next.max_stdout_bytes)),
            mem::replace(&mut self.stderr, Stream::new(next.max_stderr_bytes)),
        )
    }

    /// Returns the limit at which the sandbox must be stopped now, if any.
    pub(super) fn check(&mut self, sandbox: &Sandbox) -> io::Result<Option<Limit>> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(Some(Limit::WallClock));
        } else if self.measured.elapsed() < INTERVAL {
            return Ok(None);
        }
        let usage = usage::measure(&sandbox.processes, self.memory_bytes)?;
        let limits = [
            (usage.memory_bytes > self.memory_bytes, Limit::Memory),
            (usage.cpu_time > self.cpu_time, Limit::Cpu),
            (usage::entries(&sandbox.scratch)? > MOST_ENTRIES, Limit::Entries),
        ];
        let exceeded = limits.into_iter().find_map(|(over, limit)| over.then_some(limit));
        self.measured = Instant::now();
        // One reading can count a process twice while it forks or is reaped, so it takes two.
        Ok(mem::replace(&mut self.suspected, exceeded).and(exceeded))
    }
}

/// Returns when no process of the sandbox is left.
pub(super) fn until_end(
    sandbox: &Sandbox,
    job: &Job<'_>,
    abandoned: &dyn Fn() -> bool,
) -> io::Result<Run> {
    let mut watch = Watch::new(sandbox, job)?;
    let stopped_at = loop {
        let ended = wait(sandbox, &watch.open_pipes(sandbox))?;
        watch.read(sandbox);
        if ended {
            break None;
        } else if abandoned() {
            return Err(io::Error::other("its caller went away"));
        } else if let Some(limit) = watch.check(sandbox)? {
            break Some(limit);
        }
    };
    let exit_code = sandbox.finish()?;
    while watch.read(sandbox) {}
    Ok(Run { stopped_at, exit_code, stdout: watch.stdout, stderr: watch.stderr })
}

/// Waits for output, or for one interval, and tells whether the sandbox has ended.
pub(super) fn wait(sandbox: &Sandbox, pipes: &[&PipeReader]) -> io::Result<bool> {
    let sources = [sandbox.init.as_fd()].into_iter().chain(pipes.iter().map(AsFd::as_fd));
    let mut sources: Vec<_> =
        sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let interval = Timespec { tv_sec: 0, tv_nsec: INTERVAL.subsec_nanos().into() };
    match poll(&mut sources, Some(&interval)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(!sources[0].revents().is_empty()),
        Err(error) => Err(error.into()),
    }
}
