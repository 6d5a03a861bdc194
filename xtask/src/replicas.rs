//! Runs two replicas on one PostgreSQL under load, while one dies and the database restarts.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{postgres::Postgres, programs, streams::check};

pub(crate) fn run(release: bool) -> Result<()> {
    let mut check = check(release)?;
    let mut postgres = Postgres::start(programs::postgres()?)?;
    check.arg("replicas").env("ADK_DB", postgres.url());
    let mut child = check.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // If this fails, the check sees its input end, and stops its replicas.
    let attended = attend(&mut child, &mut postgres);
    let status = child.wait()?;
    attended?;
    ensure!(status.success(), "the replicas failed their check");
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
