//! Holds 1,000 streaming runs on one server, and checks its memory.

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cargo::{self, cargo};

pub(crate) fn run(release: bool) -> Result<()> {
    cargo::run(check(release)?.arg("streams"))
}

/// Builds `adk` and the program that checks it as a server, and returns that program's command.
pub(crate) fn check(release: bool) -> Result<Command> {
    let mut build = cargo(
        "build --package adk-cli --package adk-tests --bin adk --bin check-server --bin mail_server \
         --message-format json-render-diagnostics",
    );
    let messages = cargo::output(build.args(release.then_some("--release")))?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut programs = messages.filter_map(|m| m["executable"].as_str().map(PathBuf::from));
    let name = format!("check-server{}", env::consts::EXE_SUFFIX);
    let program = programs.find(|path| path.ends_with(&name)).context("the check was not built")?;

    // The clients and the model share a process, which needs more than the usual 1,024 files.
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -Sn 4096 && exec "$0" "$@""#]).arg(program);
    Ok(command)
}
