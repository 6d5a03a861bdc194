//! A server that runs as a child process, and ends with its host.

use std::{
    collections::VecDeque,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_internal::lock;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
};

use crate::redact::Secrets;

/// What programs need in order to start and find their files. None of it is a credential.
#[cfg(unix)]
const INHERITED: &[&str] = &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"];
#[cfg(not(unix))]
const INHERITED: &[&str] =
    &["APPDATA", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"];

const LONGEST_LINE: u64 = 64 * 1024;
const LINES_KEPT: usize = 12;

/// How to start a server.
pub(crate) struct Program {
    path: PathBuf,
    arguments: Vec<OsString>,
    env: Vec<(String, OsString)>,
    cwd: Option<PathBuf>,
}

impl Program {
    pub(crate) fn new(
        command: &[OsString],
        env: Vec<(String, OsString)>,
        cwd: Option<&Path>,
    ) -> Result<Self, String> {
        let (program, arguments) = command.split_first().ok_or("its command is empty")?;
        if let Some((name, _)) = env.iter().find(|(name, _)| name.is_empty() || name.contains('='))
        {
            return Err(format!("{name:?} cannot be the name of an environment variable"));
        }
        let cwd = cwd.map(|cwd| std::path::absolute(Path::new(".").join(cwd))).transpose();
        let cwd = cwd.map_err(|error| format!("its working directory is unusable: {error}"))?;
        let path = match &cwd {
            Some(cwd) if Path::new(program).components().count() > 1 => cwd.join(program),
            _ => program.into(),
        };
        Ok(Self { path, arguments: arguments.into(), env, cwd })
    }

    pub(crate) fn start(
        &self,
        server: &str,
        secrets: &Secrets,
    ) -> Result<(Process, (ChildStdout, ChildStdin)), String> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(self.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = &self.cwd {
            if !cwd.is_dir() {
                return Err(format!("its working directory {cwd:?} does not exist"));
            }
            command.current_dir(cwd);
        }

        let tether = tether(&mut command)?;
        let mut child = command.spawn().map_err(|error| {
            format!("cannot start {:?}: {error}; check the command and PATH", self.path)
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("its standard streams could not be opened".into());
        };
        let last_lines = Arc::default();
        tokio::spawn(drain(stderr, server.into(), secrets.clone(), Arc::clone(&last_lines)));
        Ok((Process { child: Mutex::new(child), last_lines, _tether: tether }, (stdout, stdin)))
    }
}

/// Puts the command in a new process group, which is ended when the returned value is dropped or
/// the host dies, and which the terminal's Ctrl-C does not reach.
///
/// The group's leader is a shell that waits for the end of a pipe that only the host holds. A
/// parent-death signal would not do: it follows a thread, exists only on Linux, and misses the real
/// server behind a launcher such as `npx`. The server sees the end of its input first, then
/// SIGTERM, then SIGKILL, which is the order that the protocol asks for.
#[cfg(unix)]
fn tether(command: &mut Command) -> Result<Option<Child>, String> {
    const SCRIPT: &str =
        "trap '' HUP INT TERM; read _; sleep 0.2; kill -s TERM 0; sleep 1; kill -s KILL 0";
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "adk-mcp-tether"]).env_clear().current_dir("/").process_group(0);
    shell.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let shell = shell.spawn().map_err(|error| {
        format!("cannot start /bin/sh, which ends the server when this program ends: {error}")
    })?;
    let group = shell.id().and_then(|id| id.try_into().ok());
    command.process_group(group.ok_or("its process group could not be made")?);
    Ok(Some(shell))
}

#[cfg(not(unix))]
fn tether(command: &mut Command) -> Result<Option<Child>, String> {
    command.kill_on_drop(true);
    Ok(None)
}

/// A running server. Dropping this ends it, with everything that it started.
pub(crate) struct Process {
    child: Mutex<Child>,
    last_lines: Arc<Mutex<VecDeque<String>>>,
    _tether: Option<Child>,
}

impl Process {
    pub(crate) fn has_exited(&self) -> bool {
        !matches!(lock(&self.child).try_wait(), Ok(None))
    }

    /// Returns what the server last wrote to standard error, as the end of an error message.
    pub(crate) async fn last_words(&self) -> String {
        // The reader holds the other reference until the stream ends, which is soon if it died.
        for _ in 0..50 {
            if Arc::strong_count(&self.last_lines) == 1 && self.has_exited() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let status = lock(&self.child).try_wait().ok().flatten();
        let mut words = status.map(|status| format!(" ({status})")).unwrap_or_default();
        for (index, line) in lock(&self.last_lines).iter().enumerate() {
            words += if index == 0 { "; it last wrote:\n  " } else { "\n  " };
            words += line;
        }
        words
    }
}

async fn drain(
    stderr: ChildStderr,
    server: String,
    secrets: Secrets,
    last_lines: Arc<Mutex<VecDeque<String>>>,
) {
    let (mut stderr, mut bytes) = (BufReader::new(stderr), Vec::new());
    while let Ok(1..) = (&mut stderr).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await {
        let line = secrets.line(&String::from_utf8_lossy(&bytes));
        bytes.clear();
        if !line.is_empty() {
            tracing::debug!(server, "{line}");
            let mut last_lines = lock(&last_lines);
            if last_lines.len() == LINES_KEPT {
                last_lines.pop_front();
            }
            last_lines.push_back(line);
        }
    }
}
