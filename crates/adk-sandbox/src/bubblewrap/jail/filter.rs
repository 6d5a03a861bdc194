//! The system calls that sandboxed code may make. Every other one fails with `ENOSYS`, on which
//! libraries fall back to older calls.

use std::{collections::BTreeMap, io};

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// Absent on purpose: whatever makes namespaces or mounts, traces processes, or reaches keyrings,
/// BPF, `io_uring` or performance counters; and System V IPC and `memfd_create`, which would hold
/// memory that no process is charged for.
#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Files.
    SYS_chdir, SYS_close, SYS_close_range, SYS_copy_file_range, SYS_dup, SYS_dup3, SYS_faccessat,
    SYS_faccessat2, SYS_fallocate, SYS_fchdir, SYS_fchown, SYS_fchownat, SYS_fcntl, SYS_fdatasync,
    SYS_fgetxattr, SYS_flistxattr, SYS_flock, SYS_fremovexattr, SYS_fsetxattr, SYS_fstat,
    SYS_fstatfs, SYS_fsync, SYS_ftruncate, SYS_getcwd, SYS_getdents64, SYS_getxattr, SYS_ioctl,
    SYS_lgetxattr, SYS_linkat, SYS_listxattr, SYS_llistxattr, SYS_lremovexattr, SYS_lseek,
    SYS_lsetxattr, SYS_mkdirat, SYS_newfstatat, SYS_pipe2, SYS_pread64, SYS_preadv, SYS_preadv2,
    SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_read, SYS_readlinkat, SYS_readv, SYS_removexattr,
    SYS_renameat2, SYS_setxattr, SYS_statfs, SYS_statx, SYS_symlinkat, SYS_truncate, SYS_umask,
    SYS_unlinkat, SYS_utimensat, SYS_write, SYS_writev,
    // Memory.
    SYS_brk, SYS_madvise, SYS_membarrier, SYS_mincore, SYS_mprotect, SYS_mremap, SYS_msync,
    SYS_munmap,
    // Processes and threads.
    SYS_capget, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_futex, SYS_getcpu,
    SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getgroups, SYS_getpgid, SYS_getpid, SYS_getppid,
    SYS_getpriority, SYS_getresgid, SYS_getresuid, SYS_getrusage, SYS_getsid, SYS_gettid,
    SYS_getuid, SYS_pidfd_open, SYS_prctl, SYS_prlimit64, SYS_rseq, SYS_sched_get_priority_max,
    SYS_sched_get_priority_min, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
    SYS_sched_yield, SYS_set_robust_list, SYS_set_tid_address, SYS_setgid, SYS_setpgid,
    SYS_setpriority, SYS_setresgid, SYS_setresuid, SYS_setsid, SYS_setuid, SYS_wait4, SYS_waitid,
    // Signals.
    SYS_kill, SYS_pidfd_send_signal, SYS_restart_syscall, SYS_rt_sigaction, SYS_rt_sigpending,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_sigaltstack,
    SYS_signalfd4, SYS_tgkill, SYS_tkill,
    // Time and waiting.
    SYS_clock_getres, SYS_clock_gettime, SYS_clock_nanosleep, SYS_epoll_create1, SYS_epoll_ctl,
    SYS_epoll_pwait, SYS_eventfd2, SYS_getitimer, SYS_gettimeofday, SYS_nanosleep, SYS_ppoll,
    SYS_pselect6, SYS_setitimer, SYS_timer_create, SYS_timer_delete, SYS_timer_gettime,
    SYS_timer_settime, SYS_timerfd_create, SYS_timerfd_gettime, SYS_timerfd_settime, SYS_times,
    // Sockets, which reach only the sandbox's own loopback.
    SYS_accept, SYS_accept4, SYS_bind, SYS_connect, SYS_getpeername, SYS_getsockname,
    SYS_getsockopt, SYS_listen, SYS_recvfrom, SYS_recvmmsg, SYS_recvmsg, SYS_sendmmsg, SYS_sendmsg,
    SYS_sendto, SYS_setsockopt, SYS_shutdown,
    // The system.
    SYS_getrandom, SYS_sysinfo, SYS_uname,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_access, SYS_alarm, SYS_arch_prctl, SYS_chown, SYS_dup2, SYS_epoll_create, SYS_epoll_wait,
    SYS_fadvise64, SYS_fork, SYS_getpgrp, SYS_getrlimit, SYS_lchown, SYS_link, SYS_lstat, SYS_mkdir,
    SYS_pause, SYS_pipe, SYS_poll, SYS_readlink, SYS_rename, SYS_renameat, SYS_rmdir, SYS_select,
    SYS_sendfile, SYS_stat, SYS_symlink, SYS_time, SYS_unlink, SYS_vfork,
];

/// `renameat`, `sendfile` and `fadvise64`, which `libc` does not name on every AArch64 target.
#[cfg(target_arch = "aarch64")]
const ALLOWED_HERE: &[c_long] = &[38, 71, 223];

/// An argument's position, a mask, and what the masked argument must be.
type Test = (u8, c_int, c_int);

/// Returns the filter as bubblewrap reads it.
///
/// A socket file answers even through a read-only mount, so code that has mounts gets no Unix
/// socket that it could aim at a path.
pub(super) fn compile(has_mounts: bool) -> io::Result<Vec<u8>> {
    let program = program(has_mounts).map_err(io::Error::other)?;
    let encoded = program.iter().map(|step| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    });
    Ok(encoded.flatten().collect())
}

fn program(has_mounts: bool) -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<_, Vec<_>> =
        ALLOWED.iter().chain(ALLOWED_HERE).map(|call| (*call, Vec::new())).collect();
    let mut allow = |call: c_long, tests: &[Test]| {
        let conditions = tests.iter().map(|&(index, mask, value)| {
            let equal = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
            SeccompCondition::new(
                index,
                SeccompCmpArgLen::Dword,
                equal,
                value.cast_unsigned().into(),
            )
        });
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        rules.entry(call).or_default().push(rule);
        Ok::<_, BackendError>(())
    };

    let namespaces = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS;
    allow(SYS_clone, &[(0, namespaces | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS, 0)])?;

    // Memory that is both shared and anonymous escapes every count, and stacks escape the limit.
    allow(SYS_mmap, &[(3, MAP_SHARED | MAP_GROWSDOWN | MAP_HUGETLB, 0)])?;
    allow(SYS_mmap, &[(3, MAP_ANONYMOUS | MAP_GROWSDOWN | MAP_HUGETLB, 0)])?;

    allow(SYS_socket, &[(0, !0, AF_INET), (2, !0, 0)])?;
    allow(SYS_socket, &[(0, !0, AF_INET6), (2, !0, 0)])?;
    for protocol in [IPPROTO_TCP, IPPROTO_UDP] {
        allow(SYS_socket, &[(0, !0, AF_INET), (2, !0, protocol)])?;
        allow(SYS_socket, &[(0, !0, AF_INET6), (2, !0, protocol)])?;
    }
    allow(SYS_socket, &[(0, !0, AF_NETLINK), (2, !0, NETLINK_ROUTE)])?;
    allow(SYS_socketpair, &[(0, !0, AF_UNIX), (1, 0xf, SOCK_STREAM)])?;
    if !has_mounts {
        allow(SYS_socket, &[(0, !0, AF_UNIX)])?;
        allow(SYS_socketpair, &[(0, !0, AF_UNIX)])?;
    }

    // A set-id program left in a writable mount would run on the host as that mount's owner.
    let plain_mode = |index| (index, 0o6000, 0);
    let creates_nothing = |index| (index, O_CREAT | (O_TMPFILE & !O_DIRECTORY), 0);
    allow(SYS_fchmod, &[plain_mode(1)])?;
    allow(SYS_fchmodat, &[plain_mode(2)])?;
    allow(SYS_mknodat, &[plain_mode(2)])?;
    allow(SYS_openat, &[plain_mode(3)])?;
    allow(SYS_openat, &[creates_nothing(2)])?;
    #[cfg(target_arch = "x86_64")]
    {
        allow(SYS_chmod, &[plain_mode(1)])?;
        allow(SYS_creat, &[plain_mode(1)])?;
        allow(SYS_open, &[plain_mode(2)])?;
        allow(SYS_open, &[creates_nothing(1)])?;
    }

    let (refuse, architecture) = (ENOSYS.cast_unsigned(), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(rules, SeccompAction::Errno(refuse), SeccompAction::Allow, architecture)?
        .try_into()
}
