//! Starts the checks of `adk serve`, and looks after the database of those that need one.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{cargo, postgres::Postgres, programs};

/// Returns the command of one of the checks in `tests/src/bin/check-server`.
pub(crate) fn check(name: &str) -> Result<Command> {
    // The clients and the model share a process, which needs more than the usual 1,024 files.
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -Sn 4096 && exec "$0" "$@""#]);
    command.arg(cargo::programs()?.join("check-server")).arg(name);
    Ok(command)
}

pub(crate) fn paging() -> Result<()> {
    println!("SQLite");
    let in_sqlite = check("paging")?.env_remove("ADK_DB").status()?;
    println!("PostgreSQL");
    let postgres = Postgres::start(programs::postgres()?)?;
    let in_postgres = check("paging")?.env("ADK_DB", postgres.url()).status()?;
    ensure!(in_sqlite.success() && in_postgres.success(), "the listings failed their check");
    Ok(())
}

pub(crate) fn replicas() -> Result<()> {
    let mut check = check("replicas")?;
    let mut postgres = Postgres::start(programs::postgres()?)?;
    check.env("ADK_DB", postgres.url());
    let mut child = check.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // If this fails, the check sees its input end, and stops its replicas.
    let attended = attend(&mut child, &mut postgres);
    let status = child.wait()?;
    attended?;
    ensure!(status.success(), "the replicas failed their check");
    Ok(())
}

/// Runs a check with a new database in `ADK_DB`.
pub(crate) fn check_with_postgres(name: &str) -> Result<()> {
    let mut check = check(name)?;
    let postgres = Postgres::start(programs::postgres()?)?;
    ensure!(check.env("ADK_DB", postgres.url()).status()?.success(), "the check failed");
    Ok(())
}

/// Shows what the check prints, and restarts the database when it asks.
fn attend(check: &mut Child, postgres: &mut Postgres) -> Result<()> {
    let (mut input, output) = check.stdin.take().zip(check.stdout.take()).context("no pipes")?;
    for line in BufReader::new(output).lines() {
        match line?.as_str() {
            "restart the database" => postgres.restart().and_then(|()| Ok(writeln!(input)?))?,
            line => println!("{line}"),
        }
    }
    Ok(())
}
