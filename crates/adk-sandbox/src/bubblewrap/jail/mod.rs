//! One sandbox from start to end, on Linux.
//!
//! [`launch`] starts bubblewrap over the files that [`base`] chose, under the system call
//! [`filter`] and, for root, another [`identity`]. [`watch`] holds it to its limits by reading its
//! [`usage`]. When every process has ended, [`ending`] says how, and [`harvest`] takes the files.
//! A [`resident`] is a sandbox that does one task after another.

mod base;
mod ending;
mod filter;
mod harvest;
mod identity;
mod launch;
mod packages;
mod resident;
mod usage;
mod watch;

use std::{
    collections::HashMap,
    ffi::OsString,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use adk_core::code::{
    Access, CodeFile, ExecutionError, ExecutionRequest, ExecutionResult, ExecutionStatus, Mount,
    SandboxPolicy,
};

pub(super) use self::resident::{Resident, Room};
use self::{base::Base, identity::Identity};
use super::{Settings, WORK};
use crate::text;

/// The sandbox's temporary space is memory, which is handed out in pages.
pub(super) fn pages(bytes: usize) -> u64 {
    bytes.next_multiple_of(rustix::param::page_size()) as u64
}

pub(super) struct Jail {
    settings: Arc<Settings>,
    base: Base,
    identity: Identity,
    /// The real directory behind each mount's path, with no link left in it.
    hosts: HashMap<String, PathBuf>,
}

/// One program to run.
struct Job<'a> {
    command: Vec<OsString>,
    /// Files to make, by their absolute paths in the sandbox.
    files: Vec<(String, &'a [u8])>,
    stdin: &'a [u8],
    /// A resident's way to the host. Its number is the command's last argument.
    channel: Option<OwnedFd>,
    policy: &'a SandboxPolicy,
    memory_bytes: u64,
    /// The size of `/tmp`.
    scratch_bytes: u64,
    /// The size up to which any one file can be written.
    file_bytes: u64,
    cpu_time: Duration,
}

impl Jail {
    pub(super) fn new(settings: Arc<Settings>) -> Result<Self, ExecutionError> {
        check_kernel()?;
        let hosts = resolve(&settings.mounts).map_err(ExecutionError::Invalid)?;
        let writable = settings.mounts.iter().filter(|mount| mount.access == Access::ReadWrite);
        let writable: Vec<_> = writable.map(|mount| &*hosts[&mount.path]).collect();
        let chosen = settings.interpreters.values().chain(&settings.bwrap);
        check_out_of_reach(
            chosen.filter_map(|p| Some(p.parent()?.canonicalize().ok()?.join(p.file_name()?))),
            &writable,
        )?;
        let base = Base::find(&settings)?;
        check_out_of_reach(base.host_paths().cloned(), &writable)?;
        if let Some(path) = hosts.keys().find(|path| base.overlaps(Path::new(path))) {
            return Err(ExecutionError::Invalid(format!(
                "the mount at {path:?} overlaps a runtime"
            )));
        }
        let identity = Identity::new(hosts.values(), &base.shell);
        let jail = Self { settings, base, identity, hosts };
        jail.try_out()?;
        Ok(jail)
    }

    /// Starts a sandbox that only checks that it can use its mounts.
    fn try_out(&self) -> Result<(), ExecutionError> {
        const CHECK: &str = r#"while [ $# -gt 0 ]; do
            [ -r "$2" ] && [ -x "$2" ] && [ "$1" "$2" ] || { echo "$2"; exit 1; }; shift 2; done"#;
        let mut policy = SandboxPolicy::default();
        policy.mounts = self.settings.mounts.clone();
        let tests = policy.mounts.iter().flat_map(|mount| {
            [if mount.access == Access::ReadWrite { "-w" } else { "-r" }, &mount.path]
        });
        let command = ["/bin/sh", "-c", CHECK, "sh"].into_iter().chain(tests).map(Into::into);
        let result = self.run_job(&self.job(command.collect(), &policy), false, &|| false)?;
        match result.status {
            ExecutionStatus::Success => Ok(()),
            _ if !result.stdout.is_empty() => Err(ExecutionError::Invalid(format!(
                "the mount at {:?} lacks the permissions that user {} needs to use it",
                result.stdout.trim(),
                self.identity.host_user()
            ))),
            status => Err(ExecutionError::Unavailable(format!(
                "a trial sandbox ended as {status:?}: {}",
                text::line(&result.stderr)
            ))),
        }
    }

    /// Returns the main packages that Python has.
    pub(super) fn packages(&self) -> &[String] {
        &self.base.packages
    }

    /// Runs a request that has been admitted, and blocks until all its processes have ended.
    pub(super) fn run(
        &self,
        request: &ExecutionRequest,
        files: &[CodeFile],
        of_session: Option<&[CodeFile]>,
        abandoned: &dyn Fn() -> bool,
    ) -> Result<ExecutionResult, ExecutionError> {
        let invalid = |problem: String| Err(ExecutionError::Invalid(problem));
        let Some(runtime) = self.base.runtimes.get(&request.language) else {
            return invalid(format!("there is no runtime for `{}`", request.language));
        };
        let command = [runtime.program.clone().into(), runtime.script.into()].into_iter();
        let command = command.chain(request.argv.iter().map(Into::into)).collect();
        let mut job = self.job(command, &request.sandbox);
        job.stdin = request.stdin.as_deref().unwrap_or_default();
        job.files.extend(files.iter().map(|f| (format!("{WORK}/{}", f.name()), f.content())));

        if let Some((path, _)) =
            job.files.iter().find(|f| Path::new(&f.0).starts_with(runtime.script))
        {
            return invalid(format!("{path:?} is where the code goes; rename that file"));
        }
        job.files.push((runtime.script.into(), request.code().as_bytes()));
        let limit = self.settings.disk_bytes;
        if job.files.iter().map(|(_, content)| pages(content.len())).sum::<u64>() > limit {
            return invalid(format!("the code and files exceed the disk limit of {limit} bytes"));
        }
        for file in of_session.unwrap_or_default() {
            let path = format!("{WORK}/{}", file.name());
            if !Path::new(&path).starts_with(runtime.script) {
                job.scratch_bytes += pages(file.content().len());
                job.files.push((path, file.content()));
            }
        }
        self.run_job(&job, of_session.is_some(), abandoned)
    }

    fn job<'a>(&self, command: Vec<OsString>, policy: &'a SandboxPolicy) -> Job<'a> {
        Job {
            command,
            files: Vec::new(),
            stdin: &[],
            channel: None,
            policy,
            memory_bytes: policy.max_memory_bytes.unwrap_or(self.settings.memory_bytes),
            scratch_bytes: self.settings.disk_bytes,
            file_bytes: self.settings.disk_bytes,
            cpu_time: self.settings.cpu_time.unwrap_or(policy.timeout + Duration::from_secs(1)),
        }
    }

    fn run_job(
        &self,
        job: &Job<'_>,
        in_session: bool,
        abandoned: &dyn Fn() -> bool,
    ) -> Result<ExecutionResult, ExecutionError> {
        let sandbox = launch::start(self, job).map_err(not_set_up)?;
        let run = watch::until_end(&sandbox, job, abandoned)
            .map_err(|error| ExecutionError::Lost(format!("the sandbox was stopped: {error}")))?;
        let disk_full = usage::is_full(&sandbox.scratch);
        let mut result = ending::describe(run, disk_full, job, &self.settings);
        harvest::collect(&sandbox.scratch, job, self.settings.returnable(in_session), &mut result);
        Ok(result)
    }
}

fn not_set_up(error: std::io::Error) -> ExecutionError {
    ExecutionError::Unavailable(format!("the sandbox could not be set up: {error}"))
}

fn check_kernel() -> Result<(), ExecutionError> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let numbers = release.split(|c: char| !c.is_ascii_digit()).take(2);
    if numbers.map(|number| number.parse().unwrap_or(0u32)).lt([5, 14]) {
        return Err(ExecutionError::Unsupported(format!(
            "Linux {release} cannot limit the processes of one sandbox; that takes 5.14 or later"
        )));
    }
    Ok(())
}

fn resolve(mounts: &[Mount]) -> Result<HashMap<String, PathBuf>, String> {
    let mut hosts = HashMap::new();
    for Mount { host, path, .. } in mounts {
        let real =
            host.canonicalize().map_err(|error| format!("cannot mount {host:?}: {error}"))?;
        if !real.is_dir() {
            return Err(format!("cannot mount {host:?}: it is not a directory"));
        }
        hosts.insert(path.clone(), real);
    }
    // Code could put a link in the inner directory's place, and the next sandbox would follow it.
    for writable in mounts.iter().filter(|mount| mount.access == Access::ReadWrite) {
        let outer = &hosts[&writable.path];
        if let Some(inner) = hosts.values().find(|host| *host != outer && host.starts_with(outer)) {
            return Err(format!("cannot mount {inner:?}: it is inside the writable {outer:?}"));
        }
    }
    Ok(hosts)
}

/// The host runs an interpreter to find its parts, so code must have no way to change one.
fn check_out_of_reach(
    mut runtime: impl Iterator<Item = PathBuf>,
    writable: &[&Path],
) -> Result<(), ExecutionError> {
    let overlaps = |a: &Path, b: &Path| a.starts_with(b) || b.starts_with(a);
    match runtime.find(|part| writable.iter().any(|mount| overlaps(part, mount))) {
        Some(part) => Err(ExecutionError::Invalid(format!(
            "a writable mount would let code change the runtime at {part:?}; keep them apart"
        ))),
        None => Ok(()),
    }
}
