//! Starts bubblewrap, and holds the code back until the sandbox can be watched.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, PipeReader, Read, Seek, Write},
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Child, Command},
    sync::Mutex,
    time::Duration,
};

use adk_core::code::Access;
use adk_internal::lock;
use rustix::{
    fs::{MemfdFlags, Mode, OFlags, memfd_create},
    process::{Pid, PidfdFlags, Resource, Signal, getrlimit, pidfd_open, pidfd_send_signal},
};

use super::{
    Jail, Job, WORK,
    base::Entry,
    filter,
    identity::{Handover, checked},
};
use crate::text;

const SETUP_TIMEOUT: Duration = Duration::from_secs(30);

/// The sandbox's first process. It reports on its socket that the set-up is done, and runs the code
/// only when told to. It stays as the code's parent, because a first process ignores most signals;
/// when it ends, the kernel kills everything else in the sandbox.
const INIT: &str = r#"echo >&0 && read _ && exec </code/stdin && "$@"; exit"#;

const ISOLATION: &str = "--unshare-user --unshare-ipc --unshare-pid --unshare-net --unshare-uts \
    --unshare-cgroup --disable-userns --uid 1000 --gid 1000 --hostname sandbox --cap-drop ALL \
    --new-session --die-with-parent --as-pid-1 --clearenv";

/// `/proc` is read-only so that code cannot rewrite the first process, on which the clean-up rests.
/// `/dev/zero` is the host's `/dev/full`, which reads the same but cannot be mapped as shared memory.
const DEVICES: &str = "--proc /proc --remount-ro /proc --dev-bind /dev/null /dev/null \
    --dev-bind /dev/full /dev/zero --dev-bind /dev/urandom /dev/urandom \
    --symlink urandom /dev/random --symlink /tmp /dev/shm --symlink /proc/self/fd /dev/fd \
    --symlink fd/0 /dev/stdin --symlink fd/1 /dev/stdout --symlink fd/2 /dev/stderr";

const ENVIRONMENT: [(&str, &str); 6] = [
    ("HOME", "/tmp"),
    ("LANG", "C.UTF-8"),
    ("OMP_NUM_THREADS", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONPATH", WORK),
    ("PYTHONUNBUFFERED", "1"),
];

const SETTINGS_FILES: [(&str, &str); 3] = [
    ("/etc/passwd", "sandbox:x:1000:1000::/tmp:/bin/sh\n"),
    ("/etc/group", "sandbox:x:1000:\n"),
    ("/etc/hosts", "127.0.0.1 localhost sandbox\n"),
];

/// A sandbox whose code is running. Dropping it kills every process in it.
pub(super) struct Sandbox {
    bwrap: Mutex<Bwrap>,
    /// The first process, as a descriptor that becomes readable when it ends.
    pub(super) init: OwnedFd,
    /// The sandbox's `/proc`.
    pub(super) processes: File,
    /// The sandbox's `/tmp`, which lasts until this is closed.
    pub(super) scratch: File,
    pub(super) stdout: PipeReader,
    pub(super) stderr: PipeReader,
}

impl Sandbox {
    pub(super) fn kill(&self) {
        // This fails only if the process has already ended.
        let _ = pidfd_send_signal(&self.init, Signal::KILL);
    }

    /// Kills what is left, and returns the exit code once nothing is.
    pub(super) fn finish(&self) -> io::Result<Option<i32>> {
        self.kill();
        Ok(lock(&self.bwrap).0.wait()?.code())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

struct Bwrap(Child);

impl Drop for Bwrap {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Bubblewrap's options, and the open files that they refer to. They travel in a file, since anyone
/// on the host can read a command line.
#[derive(Default)]
struct Options {
    bytes: Vec<u8>,
    files: Vec<File>,
    handover: Handover,
}

impl Options {
    fn push(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        for word in words {
            self.bytes.extend_from_slice(word.as_ref().as_bytes());
            self.bytes.push(0);
        }
    }

    /// Returns the number by which bubblewrap can read `content`.
    fn attach(&mut self, content: &[u8]) -> io::Result<String> {
        let mut file = File::from(memfd_create("adk-sandbox", MemfdFlags::CLOEXEC)?);
        file.write_all(content)?;
        file.rewind()?;
        Ok(self.pass(file))
    }

    fn pass(&mut self, file: File) -> String {
        let number = file.as_raw_fd().to_string();
        self.files.push(file);
        number
    }

    fn bind(&mut self, jail: &Jail, how: &str, host: &Path, inside: &Path) -> io::Result<()> {
        let source = jail.identity.reach(host, &mut self.handover)?;
        self.push([Path::new(how), &source, inside]);
        Ok(())
    }

    fn describe(jail: &Jail, job: &Job<'_>) -> io::Result<Self> {
        let mut options = Self::default();
        options.push(ISOLATION.split_whitespace().chain(DEVICES.split_whitespace()));
        options.push(["--size", &job.scratch_bytes.to_string(), "--tmpfs", "/tmp"]);
        options.push(["--dir", WORK, "--chdir", WORK]);

        for (inside, entry) in jail.base.entries() {
            match entry {
                Entry::Host(host) => options.bind(jail, "--ro-bind", host, inside)?,
                Entry::Link(target) => options.push([Path::new("--symlink"), target, inside]),
            }
        }
        for mount in &job.policy.mounts {
            let how = if mount.access == Access::ReadWrite { "--bind" } else { "--ro-bind" };
            options.bind(jail, how, &jail.hosts[&mount.path], mount.path.as_ref())?;
        }
        let fixed = SETTINGS_FILES.map(|(path, content)| (path, content.as_bytes()));
        let files = job.files.iter().map(|(path, content)| (path.as_str(), *content));
        for (path, content) in files.chain(fixed).chain([("/code/stdin", job.stdin)]) {
            let number = options.attach(content)?;
            options.push(["--perms", "0644", "--file", &number, path]);
        }
        options.push(["--remount-ro", "/"]);

        options.push([OsStr::new("--setenv"), OsStr::new("PATH"), &jail.base.search_path]);
        let granted = job.policy.environment.iter().map(|n| (&**n, &*jail.settings.env[n]));
        // A snippet that is run again must meet the items of a set in the same order.
        let hashing = job.channel.as_ref().map(|_| ("PYTHONHASHSEED", "0"));
        for (name, value) in ENVIRONMENT.into_iter().chain(hashing).chain(granted) {
            options.push(["--setenv", name, value]);
        }
        let number = options.attach(&filter::compile(!job.policy.mounts.is_empty())?)?;
        options.push(["--seccomp", &number]);
        Ok(options)
    }
}

/// Returns the command that sets the limits. It runs inside the sandbox's user namespace, where the
/// limit on processes counts this sandbox alone.
fn limits(jail: &Jail, job: &Job<'_>) -> Vec<OsString> {
    let limits = [
        ("nproc", Resource::Nproc, u64::from(jail.settings.processes) + 1),
        ("data", Resource::Data, job.memory_bytes),
        ("cpu", Resource::Cpu, job.cpu_time.as_secs() + 2),
        ("fsize", Resource::Fsize, job.file_bytes),
        ("stack", Resource::Stack, 8 << 20),
        ("nofile", Resource::Nofile, 256),
        ("core", Resource::Core, 0),
    ];
    // The kernel counts processor time over a process's life, and a resident's limit is by the task.
    let applies = |resource| resource != Resource::Cpu || job.channel.is_none();
    let limits = limits.into_iter().filter(|(_, resource, _)| applies(*resource));
    let options = limits.map(|(name, resource, limit)| {
        format!("--{name}={}", getrlimit(resource).maximum.map_or(limit, |most| most.min(limit)))
    });
    ["/usr/bin/prlimit".into()].into_iter().chain(options).map(Into::into).collect()
}

pub(super) fn start(jail: &Jail, job: &Job<'_>) -> io::Result<Sandbox> {
    let mut options = Options::describe(jail, job)?;
    let mut info = File::from(memfd_create("adk-sandbox", MemfdFlags::CLOEXEC)?);
    let number = options.pass(info.try_clone()?);
    options.push(["--info-fd", &number]);
    let channel = job.channel.as_ref().map(OwnedFd::try_clone).transpose()?;
    let channel = channel.map(|channel| options.pass(channel.into()));
    let all = std::mem::take(&mut options.bytes);
    let all = options.attach(&all)?;

    let (mut control, their_control) = UnixStream::pair()?;
    let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
    jail.identity.give(&stdout).and_then(|()| jail.identity.give(&stderr))?;

    let mut command = Command::new(&jail.base.bwrap);
    command.args(["--args", &all, "--"]).args(limits(jail, job));
    command.args(["--", "/bin/sh", "-c", INIT, "sandbox"]).args(&job.command).args(channel);
    command.env_clear().current_dir("/").process_group(0);
    command.stdin(OwnedFd::from(their_control)).stdout(their_stdout).stderr(their_stderr);
    let passed: Vec<_> = options.files.iter().map(AsRawFd::as_raw_fd).collect();
    let assume_identity = jail.identity.assume(options.handover);
    // SAFETY: Both steps make only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || prepare(&passed).and_then(|()| assume_identity())) };
    let bwrap = command.spawn().map_err(|error| {
        let (program, user) = (&jail.base.bwrap, jail.identity.host_user());
        io::Error::other(format!("cannot start {program:?} as user {user}: {error}"))
    });
    let bwrap = Bwrap(bwrap?);
    drop((command, options.files));

    control.set_read_timeout(Some(SETUP_TIMEOUT))?;
    if let Err(error) = control.read_exact(&mut [0]) {
        drop((control, bwrap));
        return Err(match error.kind() {
            io::ErrorKind::UnexpectedEof => explain(stderr),
            _ => io::Error::other(format!("it was not ready within {SETUP_TIMEOUT:?}")),
        });
    }

    info.rewind()?;
    let info: serde_json::Value = serde_json::from_reader(io::BufReader::new(info))?;
    let pid = info["child-pid"].as_i64().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
    let pid = pid.ok_or_else(|| io::Error::other("bubblewrap did not name its child"))?;
    let inside = |path| {
        File::open(format!("/proc/{}/root{path}", pid.as_raw_nonzero()))
            .map_err(|e| io::Error::other(format!("its use of memory cannot be watched: {e}")))
    };
    let (processes, scratch) = (inside("/proc")?, inside("/tmp")?);
    let init = pidfd_open(pid, PidfdFlags::empty())?;
    control.write_all(b"\n")?;
    Ok(Sandbox { bwrap: Mutex::new(bwrap), init, processes, scratch, stdout, stderr })
}

/// Between `fork` and `exec`: keeps every descriptor but `passed` from the sandbox, and offers it to
/// the kernel as the first thing to kill when the machine runs out of memory.
fn prepare(passed: &[RawFd]) -> io::Result<()> {
    let score = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY, Mode::empty());
    let _ = score.and_then(|score| rustix::io::write(score, b"1000"));
    // SAFETY: These calls take no pointers, and only change what happens at `exec`.
    unsafe {
        checked(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        passed.iter().try_for_each(|file| checked(libc::fcntl(*file, libc::F_SETFD, 0)))
    }
}

fn explain(mut stderr: PipeReader) -> io::Error {
    let mut said = Vec::new();
    if rustix::io::ioctl_fionbio(&stderr, true).is_ok() {
        let _ = stderr.read_to_end(&mut said);
    }
    let said = text::line(&String::from_utf8_lossy(&said));
    let advice = match &said {
        said if said.contains("Unknown option") => "; bubblewrap 0.8 or later is needed",
        said if ["namespace", "uid map", "RTM_NEW"].iter().any(|sign| said.contains(sign)) => {
            "; this system must allow unprivileged user namespaces"
        }
        _ => "",
    };
    io::Error::other(format!("{said}{advice}"))
}
