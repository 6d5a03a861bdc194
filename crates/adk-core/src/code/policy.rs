//! What code may reach, and for how long.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::ExecutionError;

/// What a request asks for.
///
/// Mounts, environment, clock, network and memory must stay within what the executor
/// [was granted](super::CodeExecutor::granted_policy). The limits on time, output and host calls
/// are the request's own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SandboxPolicy {
    /// How long the code may run. Time spent waiting for tools does not count.
    pub timeout: Duration,
    /// How much standard output is kept.
    pub max_stdout_bytes: usize,
    /// How much standard error is kept.
    pub max_stderr_bytes: usize,
    /// How often the code may call on the host, in a backend where it can.
    pub max_host_calls: u32,
    /// A hard limit on memory. `None` leaves the executor's own limit in force.
    pub max_memory_bytes: Option<u64>,
    /// The host directories that the code sees.
    pub mounts: Vec<Mount>,
    /// The names of the granted environment values that the code sees.
    pub environment: Vec<String>,
    /// Whether the code needs the clock. A backend that
    /// [can withhold it](super::BackendCapabilities::enforces_clock) does so otherwise.
    pub clock: bool,
    /// Whether the code may use the network.
    pub network: bool,
}

impl Default for SandboxPolicy {
    /// Asks for no access, 30 seconds, 1 MiB of each output stream and 10,000 host calls.
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            max_stdout_bytes: 1 << 20,
            max_stderr_bytes: 1 << 20,
            max_host_calls: 10_000,
            max_memory_bytes: None,
            mounts: Vec::new(),
            environment: Vec::new(),
            clock: false,
            network: false,
        }
    }
}

impl SandboxPolicy {
    /// Returns the policy for Python that only computes. It is the [default](Self::default).
    pub fn strict_python() -> Self {
        Self::default()
    }

    /// Returns the policy with another time limit.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Refuses a policy that asks for more than `granted`. An executor calls this before it runs
    /// anything.
    pub fn check_within(&self, granted: &Self) -> Result<(), ExecutionError> {
        let deny = |what: String| Err(ExecutionError::Denied(format!("{what} was not granted")));
        if self.timeout.is_zero() {
            return Err(ExecutionError::Invalid("the time limit must be above zero".into()));
        }
        for (index, mount) in self.mounts.iter().enumerate() {
            let path = &mount.path;
            if self.mounts[..index].iter().any(|other| other.path == *path) {
                return Err(ExecutionError::Invalid(format!("`{path}` is mounted twice")));
            }
            match granted.mounts.iter().find(|m| m.path == *path && m.host == mount.host) {
                None => return deny(format!("the mount at `{path}`")),
                Some(grant) if mount.access != grant.access && mount.access != Access::ReadOnly => {
                    return deny(format!("writing to `{path}`"));
                }
                Some(_) => {}
            }
        }
        if let Some(name) = self.environment.iter().find(|n| !granted.environment.contains(n)) {
            return deny(format!("the environment value `{name}`"));
        }
        if self.clock && !granted.clock {
            return deny("the clock".into());
        }
        if self.network && !granted.network {
            return deny("the network".into());
        }
        match (self.max_memory_bytes, granted.max_memory_bytes) {
            (Some(asked), Some(limit)) if asked > limit => {
                deny(format!("memory above {limit} bytes"))
            }
            _ => Ok(()),
        }
    }
}

/// A host directory that code sees under another path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Mount {
    /// The directory on the host.
    pub host: PathBuf,
    /// The absolute path at which the code sees it.
    pub path: String,
    /// What the code may do there.
    #[serde(default)]
    pub access: Access,
}

impl Mount {
    /// Lets code read `host` at `path`.
    pub fn read_only(host: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        Self { host: host.into(), path: path.into(), access: Access::ReadOnly }
    }

    /// Lets code read and change `host` at `path`.
    pub fn read_write(host: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        Self { access: Access::ReadWrite, ..Self::read_only(host, path) }
    }
}

/// What code may do in a [`Mount`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Access {
    /// List and read.
    #[default]
    ReadOnly,
    /// Also create, change and remove.
    ReadWrite,
}
