//! Reads a running sandbox's output, and stops it at its limits.

use std::{
    io::{self, PipeReader, Read},
    os::fd::AsFd,
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Job, launch::Sandbox, usage};

const INTERVAL: Duration = Duration::from_millis(20);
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
    fn new(pipe: &PipeReader, limit: usize) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(pipe, true)?;
        // The extra bytes complete the last character, and show that there was more.
        Ok(Self { room: limit.saturating_add(4), ..Self::default() })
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

/// Returns when no process of the sandbox is left.
pub(super) fn until_end(
    sandbox: &mut Sandbox,
    job: &Job<'_>,
    abandoned: &dyn Fn() -> bool,
) -> io::Result<Run> {
    let mut stdout = Stream::new(&sandbox.stdout, job.policy.max_stdout_bytes)?;
    let mut stderr = Stream::new(&sandbox.stderr, job.policy.max_stderr_bytes)?;
    let (started, mut buffer) = (Instant::now(), vec![0; 64 * 1024]);
    let (mut measured, mut suspected) = (started, None);

    let stopped_at = loop {
        let open = [(&stdout, &sandbox.stdout), (&stderr, &sandbox.stderr)];
        let ended = wait(sandbox, open.into_iter().filter(|s| !s.0.closed).map(|s| s.1))?;
        stdout.read(&sandbox.stdout, &mut buffer);
        stderr.read(&sandbox.stderr, &mut buffer);
        if ended {
            break None;
        } else if abandoned() {
            return Err(io::Error::other("its caller went away"));
        } else if started.elapsed() >= job.policy.timeout {
            break Some(Limit::WallClock);
        } else if measured.elapsed() >= INTERVAL {
            // One reading can count a process twice while it forks or is reaped, so it takes two.
            let exceeded = exceeded(sandbox, job)?;
            if exceeded.is_some() && suspected.is_some() {
                break exceeded;
            }
            (measured, suspected) = (Instant::now(), exceeded);
        }
    };

    let exit_code = sandbox.finish()?;
    while stdout.read(&sandbox.stdout, &mut buffer) | stderr.read(&sandbox.stderr, &mut buffer) {}
    Ok(Run { stopped_at, exit_code, stdout, stderr })
}

/// Waits for output, or for one interval, and tells whether the sandbox has ended.
fn wait<'a>(sandbox: &'a Sandbox, pipes: impl Iterator<Item = &'a PipeReader>) -> io::Result<bool> {
    let sources = [sandbox.init.as_fd()].into_iter().chain(pipes.map(AsFd::as_fd));
    let mut sources: Vec<_> =
        sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let interval = Timespec { tv_sec: 0, tv_nsec: INTERVAL.subsec_nanos().into() };
    match poll(&mut sources, Some(&interval)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(!sources[0].revents().is_empty()),
        Err(error) => Err(error.into()),
    }
}

fn exceeded(sandbox: &Sandbox, job: &Job<'_>) -> io::Result<Option<Limit>> {
    let usage = usage::measure(&sandbox.processes, job.memory_bytes)?;
    let limits = [
        (usage.memory_bytes > job.memory_bytes, Limit::Memory),
        (usage.cpu_time > job.cpu_time, Limit::Cpu),
        (usage::entries(&sandbox.scratch)? > MOST_ENTRIES, Limit::Entries),
    ];
    Ok(limits.into_iter().find_map(|(over, limit)| over.then_some(limit)))
}
