//! Measures the kit beside a floor and its peers, and prints the table of docs/performance.md.
//!
//! The programs are in `xtask/bench`. Each does one job in a fresh process and prints its figures.

mod contest;
mod kill;
mod rows;

use std::{
    collections::{HashMap, hash_map::Entry},
    fs,
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

pub(crate) use self::kill::kill;
use self::{contest::Contest, rows::ROWS};
use crate::{
    cargo::{cargo, run as execute, target},
    programs::google_adk,
};

const OURS: &str = "xtask/bench/Cargo.toml";
const PEERS: &str = "xtask/bench/peers/Cargo.toml";
const SCRIPT: &str = "xtask/bench/peers/google_adk.py";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The rows to measure [default: all]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name)))]
    rows: Vec<String>,
    /// Neither build nor run the peers
    #[arg(long)]
    no_peers: bool,
    /// How often to run the kit and the floor; slow peers are run less often
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let contest = Contest::prepare(!options.no_peers, options.rounds.into())?;
    let before = load()?;
    let (mut results, mut table) = (HashMap::new(), rows::HEAD.to_owned());
    for row in &ROWS {
        if options.rows.is_empty() || options.rows.iter().any(|name| name == row.name) {
            eprintln!("== {}", row.name);
            let runs = match results.entry(row.work) {
                Entry::Occupied(done) => done.into_mut(),
                Entry::Vacant(new) => new.insert(contest.hold(row.work)?),
            };
            table += &row.line(runs);
        }
    }
    let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name"));
    let model = model.unwrap_or("an unnamed processor").trim_start_matches([' ', '\t', ':']);
    let (cores, after) = (std::thread::available_parallelism()?, load()?);
    println!("{table}\nMeasured on {cores} cores of {model}, under Linux.");
    println!("The load average was {before} before the run and {after} after it.");
    Ok(())
}

/// Measures what the kit adds to a real llama-server's time, and how much of its cache it uses.
pub(crate) fn first_token(url: &str) -> Result<()> {
    execute(&mut contest::build(OURS))?;
    execute(contest::program(&target(OURS)?.join("release/first-token")).arg(url))
}

/// Returns the peers' scripts, each with a Python that has what it imports.
pub(crate) fn scripts() -> Result<Vec<(&'static str, PathBuf)>> {
    let peers = kill::peers()?.map(|peer| (peer.script, peer.python));
    Ok(peers.into_iter().chain([(SCRIPT, google_adk()?)]).collect())
}

/// Checks the benchmark's own Rust, without building the peers.
pub(crate) fn lint() -> Result<()> {
    // With `--all`, Cargo would also format whatever these depend on by path.
    execute(&mut cargo(&format!("fmt --check --manifest-path {OURS} -p ours -p workload")))?;
    execute(&mut cargo(&format!("fmt --check --manifest-path {PEERS} -p peers")))?;
    let clippy = format!("clippy --locked --manifest-path {OURS} --features ours/cpython");
    execute(cargo(&clippy).args(["--", "-D", "warnings"]))
}

fn load() -> Result<String> {
    let averages = fs::read_to_string("/proc/loadavg").context("the benchmark needs Linux")?;
    Ok(averages.split(' ').next().unwrap_or_default().into())
}
