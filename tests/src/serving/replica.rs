//! `adk serve` as a child process.

use std::{
    fs, io,
    path::Path,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_internal::lock;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::Client;
use crate::home::program;

/// A server that listens. Dropping it kills it.
#[derive(Debug)]
pub struct Replica {
    child: Child,
    client: Client,
    log: Arc<Mutex<String>>,
}

impl Replica {
    /// Writes `config` into `folder`, and returns `adk serve` with it and no inherited settings.
    pub fn command(folder: &Path, config: &str) -> io::Result<Command> {
        let file = folder.join("config.toml");
        fs::write(&file, config)?;
        let mut command = Command::new(program("adk"));
        command.env_clear().env("HOME", folder).env("ADK_LISTEN", "127.0.0.1:0");
        command.arg("serve").arg("--config").arg(file).stdin(Stdio::null()).kill_on_drop(true);
        Ok(command)
    }

    /// Starts the command, and waits until it says where it listens.
    pub async fn start(command: &mut Command) -> io::Result<Self> {
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stderr.take().ok_or(io::ErrorKind::Other)?).lines();
        let mut said = String::new();
        let address = loop {
            let Some(line) = lines.next_line().await? else {
                return Err(io::Error::other(format!("adk serve did not start: {said}")));
            };
            match line.strip_prefix("listening on http://") {
                Some(address) => break address.parse().map_err(io::Error::other)?,
                None => said += &(line + "\n"),
            }
        };
        let log = Arc::new(Mutex::new(said));
        let kept = log.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                *lock(&kept) += &(line + "\n");
            }
        });
        Ok(Self { child, client: Client::new(address), log })
    }

    /// Returns a client of the server.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Returns what else the server has written to standard error.
    pub fn log(&self) -> String {
        lock(&self.log).clone()
    }

    /// Sends SIGTERM.
    pub async fn terminate(&self) -> io::Result<()> {
        let kill = format!("kill -TERM {}", self.id()?);
        let sent = Command::new("sh").args(["-c", &kill]).status().await?.success();
        sent.then_some(()).ok_or_else(|| io::Error::other("the signal was not sent"))
    }

    /// Sends SIGKILL, and waits.
    pub async fn kill(&mut self) -> io::Result<()> {
        self.child.kill().await
    }

    /// Waits until the server has exited.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Returns the most memory that has been resident, in bytes. This needs Linux.
    pub fn peak_memory(&self) -> io::Result<u64> {
        memory(self.id()?, "VmHWM:")
    }

    /// Returns the memory that is resident now, with that which only its children have.
    pub fn memory(&self) -> io::Result<u64> {
        let children = self.children()?.into_iter().flat_map(|child| memory(child, "RssAnon:"));
        Ok(memory(self.id()?, "VmRSS:")? + children.sum::<u64>())
    }

    /// Returns the ids of the server's children that have not ended.
    pub fn children(&self) -> io::Result<Vec<u32>> {
        let parent = self.id()?.to_string();
        let names = fs::read_dir("/proc")?.flatten().map(|entry| entry.file_name());
        let ids = names.filter_map(|name| name.to_str()?.parse().ok());
        Ok(ids.filter(|id| stat(*id).is_ok_and(|it| it[0] != "Z" && it[1] == parent)).collect())
    }

    /// Returns the server's process id.
    pub fn id(&self) -> io::Result<u32> {
        self.child.id().ok_or_else(|| io::Error::other("the server has exited"))
    }
}

/// Returns the processor time that a process has used. This needs Linux.
pub fn cpu_time(process: u32) -> io::Result<Duration> {
    let times = stat(process)?.into_iter().skip(11).take(2).map(|ticks| ticks.parse::<u64>());
    // Linux counts a hundred ticks a second here, however it was built.
    Ok(Duration::from_millis(times.sum::<Result<u64, _>>().map_err(io::Error::other)? * 10))
}

fn memory(process: u32, key: &str) -> io::Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(key));
    let kib = value.and_then(|value| value.trim_end_matches("kB").trim().parse::<u64>().ok());
    Ok(kib.ok_or(io::ErrorKind::InvalidData)? << 10)
}

/// Returns the fields of a process's `stat` that follow its name.
fn stat(process: u32) -> io::Result<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").ok_or(io::ErrorKind::InvalidData)?;
    Ok(fields.split(' ').map(Into::into).collect())
}
