//! The kill test: a tool has its effect and then kills its own process, and the run is resumed.
//!
//! A contestant is started as `PROGRAM start FOLDER` and then as `PROGRAM resume FOLDER`. Each
//! effect is a line in the folder's file `effects`. The second run prints how it ended.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use super::{
    OURS,
    contest::{build, program},
};
use crate::{
    cargo::{output, run, target},
    install::pip,
    programs::google_adk,
};

const SIGKILL: i32 = 9;

pub(super) struct Peer {
    name: &'static str,
    pub(super) script: &'static str,
    pub(super) python: PathBuf,
}

pub(super) fn peers() -> Result<[Peer; 3]> {
    let packages = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0", "dbos==3.9.0"];
    let python = pip(&packages)?.join("python");
    Ok([
        Peer {
            name: "google-adk 2.17",
            script: "xtask/bench/peers/kill/with_google_adk.py",
            python: google_adk()?,
        },
        Peer {
            name: "LangGraph 1.3",
            script: "xtask/bench/peers/kill/with_langgraph.py",
            python: python.clone(),
        },
        Peer { name: "DBOS 3.9", script: "xtask/bench/peers/kill/with_dbos.py", python },
    ])
}

pub(crate) fn kill() -> Result<()> {
    run(&mut build(OURS))?;
    let ours = target(OURS)?.join("release/kill");
    let mut table = "| Kit | Effects | The resumed run |\n|---|--:|---|\n".to_owned();
    table += &line("This kit", || program(&ours))?;
    for Peer { name, script, python } in peers()? {
        table += &line(name, || {
            let mut python = program(&python);
            python.args(["-B", script]);
            python
        })?;
    }
    print!("{table}");
    Ok(())
}

fn line(name: &str, contestant: impl Fn() -> Command) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let status = contestant().arg("start").arg(folder.path()).status()?;
    ensure!(status.signal() == Some(SIGKILL), "{name} was not killed by its tool: {status}");
    ensure!(effects(folder.path())? == 1, "{name} did not have one effect before the kill");
    let ending = output(contestant().arg("resume").arg(folder.path()))?;
    Ok(format!("| {name} | {} | {} |\n", effects(folder.path())?, ending.trim()))
}

fn effects(folder: &Path) -> Result<usize> {
    Ok(fs::read_to_string(folder.join("effects"))?.lines().count())
}
