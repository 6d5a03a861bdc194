//! What a Python worker that has gone wrong says to its host.
//!
//! Each line is a frame: a message, and after a tab its raw part. A line that starts with `!` is
//! sent as it is.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use adk_core::code::{CodeExecutor, ExecutionLanguage, ExecutionRequest, Mount};
use adk_monty::{HostFunction, MontyExecutorBuilder, Worker};
use anyhow::{Result, ensure};

const WORKER: &str = "#!/bin/sh\n/bin/cat \"$0.frames\"\nexec /bin/cat >/dev/null\n";
const MAX_STDOUT_BYTES: usize = 16;

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);
    fs::write(path("worker"), WORKER)?;
    fs::set_permissions(path("worker"), PermissionsExt::from_mode(0o755))?;
    let frames: Vec<_> = input.split(|byte| *byte == b'\n').flat_map(frame).collect();
    fs::write(path("worker.frames"), frames)?;
    for name in ["ro", "rw"] {
        fs::create_dir(path(name))?;
        fs::write(path(name).join("a"), "canary")?;
    }

    let echo = HostFunction::new("echo", "Returns a.", &["a"], |value| async { Ok(value) });
    let builder = MontyExecutorBuilder::new().worker(Worker::at(path("worker"))).function(echo);
    let builder = builder.mount(Mount::read_only(path("ro"), "/ro")).env("A", "1").clock(true);
    let repl = builder.mount(Mount::read_write(path("rw"), "/rw")).build_repl()?;
    let mut policy = repl.granted_policy().with_timeout(Duration::from_secs(2));
    policy.max_stdout_bytes = MAX_STDOUT_BYTES;
    // If the first snippet breaks the worker, the second replays the journal to a new one.
    for _ in 0..2 {
        let request = ExecutionRequest::new(ExecutionLanguage::Python, "1");
        if let Ok(result) = repl.execute(request.with_policy(policy.clone())).await {
            ensure!(result.stdout.len() <= MAX_STDOUT_BYTES, "the output is over its limit");
        }
    }
    let is_whole = fs::read(path("ro/a"))? == b"canary" && fs::read_dir(path("ro"))?.count() == 1;
    ensure!(is_whole, "the read-only mount was changed");
    ensure!(fs::read_dir(&folder)?.count() == 4, "a file was made outside the mounts");
    Ok(())
}

fn frame(line: &[u8]) -> Vec<u8> {
    if let Some(bytes) = line.strip_prefix(b"!") {
        return bytes.into();
    }
    let mut parts = line.splitn(2, |byte| *byte == b'\t');
    let parts = [(); 2].map(|()| parts.next().unwrap_or_default());
    let lengths = parts.map(|part| (part.len() as u32).to_le_bytes());
    [lengths.concat(), parts.concat()].concat()
}
