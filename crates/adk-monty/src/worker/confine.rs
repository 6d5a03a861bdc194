//! How a worker on Linux gives up everything but its pipes and a bounded amount of memory.

use std::{collections::BTreeMap, env, fs, io, ptr};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Making a dump takes the state, a growing buffer and a copy of that buffer.
const DUMP_FACTOR: u64 = 4;

/// Does what must come before the interpreter's thread starts.
pub(super) fn prepare() {
    // SAFETY: These calls take only integers. Nothing in the process owns a descriptor yet, since
    // this runs first in `main`.
    unsafe {
        // The filter keeps inherited descriptors from use even on a kernel without this call.
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
        // A crash leaves no core file with a conversation's data in it.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        // A service manager signals every process of a service. The host must be left to suspend
        // the snippet, which would otherwise end as a crash.
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        // A thread's own arena grows a page at a time, and never gives address space back.
        #[cfg(target_env = "gnu")]
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Limits the process to `bytes` more memory than it has now, and filters its system calls.
pub(super) fn confine(bytes: u64) -> Result<Rlimit, String> {
    let limit = Rlimit::new(bytes).map_err(|e| format!("it cannot limit its memory: {e}"))?;
    filter()
        .and_then(|filter| seccompiler::apply_filter_all_threads(&filter))
        .map_err(|error| format!("it cannot filter its system calls: {error}"))?;
    Ok(limit)
}

pub(super) struct Rlimit {
    resource: i64,
    running: u64,
    resting: u64,
}

impl Rlimit {
    fn new(bytes: u64) -> io::Result<Self> {
        let sizes = fs::read_to_string("/proc/self/statm")?;
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        // Some kernels accept the data limit and ignore it, so each limit has to prove itself.
        for (resource, column) in [(libc::RLIMIT_DATA, 5), (libc::RLIMIT_AS, 0)] {
            let pages = sizes.split_whitespace().nth(column).and_then(|n| n.parse::<u64>().ok());
            let Some(used) = pages.filter(|pages| *pages > 0).map(|pages| pages * page) else {
                continue;
            };
            let limit = Self {
                resource: resource.into(),
                running: used.saturating_add(bytes),
                resting: used.saturating_add(bytes.saturating_mul(DUMP_FACTOR)),
            };
            limit.impose()?;
            let holds = !can_map(limit.running);
            limit.lift()?;
            if holds {
                return Ok(limit);
            }
        }
        Err(io::Error::other("the kernel enforces no limit"))
    }

    pub(super) fn impose(&self) -> io::Result<()> {
        self.set(self.running)
    }

    pub(super) fn lift(&self) -> io::Result<()> {
        self.set(self.resting)
    }

    fn set(&self, bytes: u64) -> io::Result<()> {
        let limit = [bytes, self.resting];
        // SAFETY: `limit` has the layout of `rlimit64`, and the old value is not asked for.
        let status = unsafe {
            libc::syscall(libc::SYS_prlimit64, 0, self.resource, limit.as_ptr(), ptr::null::<u8>())
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

fn can_map(bytes: u64) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: The mapping is new, is never touched, and is removed again.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), bytes as usize, access, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, bytes as usize) == 0
    }
}

/// Builds the allowlist. Any other call fails with `EPERM`, which the C library takes in its stride
/// when it looks for a tuning file.
fn filter() -> Result<BpfProgram, seccompiler::Error> {
    let masked = |argument, mask: i32, value: i32| {
        let test = SeccompCmpOp::MaskedEq(u64::from(mask as u32));
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let equals = |argument, value| masked(argument, -1, value);
    let not_executable = || masked(2, libc::PROT_EXEC, 0);
    // Shared and stack mappings would not count towards the data limit.
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let counted = masked(3, private | libc::MAP_SHARED | libc::MAP_GROWSDOWN, private)?;
    let rule = SeccompRule::new;
    let mut calls = BTreeMap::from([
        (libc::SYS_read, vec![rule(vec![equals(0, 0)?])?]),
        (libc::SYS_write, vec![rule(vec![equals(0, 1)?])?, rule(vec![equals(0, 2)?])?]),
        (libc::SYS_writev, vec![rule(vec![equals(0, 1)?])?, rule(vec![equals(0, 2)?])?]),
        (libc::SYS_mmap, vec![rule(vec![not_executable()?, counted])?]),
        (libc::SYS_mprotect, vec![rule(vec![not_executable()?])?]),
        (libc::SYS_madvise, vec![rule(vec![equals(2, libc::MADV_DONTNEED)?])?]),
        (libc::SYS_prlimit64, vec![rule(vec![equals(0, 0)?])?]),
    ]);
    let unconditional = [
        libc::SYS_brk,
        libc::SYS_clock_gettime,
        libc::SYS_exit,
        libc::SYS_exit_group,
        libc::SYS_futex,
        libc::SYS_getrandom,
        libc::SYS_gettid,
        libc::SYS_mremap,
        libc::SYS_munmap,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll,
        libc::SYS_ppoll,
        libc::SYS_restart_syscall,
        libc::SYS_rt_sigaction,
        libc::SYS_rt_sigprocmask,
        libc::SYS_rt_sigreturn,
        libc::SYS_sched_yield,
        libc::SYS_sigaltstack,
    ];
    calls.extend(unconditional.map(|call| (call, Vec::new())));
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(calls, refuse, SeccompAction::Allow, architecture)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use std::{io::Write, net::TcpListener, process::Command, thread};

    use super::*;

    /// Python has no way to make a system call, so a thread of the test stands in for a worker
    /// whose interpreter has a fault.
    #[test]
    fn the_filter_leaves_no_files_sockets_or_children() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let attempts = || {
            [
                fs::read(file.path()).is_ok(),
                file.as_file().write_all(b"through an open descriptor").is_ok(),
                TcpListener::bind("127.0.0.1:0").is_ok(),
                Command::new("true").status().is_ok(),
            ]
        };
        assert_eq!(attempts(), [true; 4]);
        let filtered = || {
            seccompiler::apply_filter(&filter().unwrap()).unwrap();
            attempts()
        };
        assert_eq!(thread::scope(|scope| scope.spawn(filtered).join().unwrap()), [false; 4]);
    }
}
