//! Every check, from the cheapest to the dearest.

use std::{process::Command, time::Instant};

use anyhow::Result;

use crate::{
    cargo::{self, cargo, run as execute},
    deny, edges, programs,
};

pub(crate) fn run() -> Result<()> {
    step("format", || execute(&mut cargo("fmt --all --check")))?;
    let libraries = step("crate edges", edges::check)?;
    step("licences, bans and sources", deny::check)?;
    step("clippy", || {
        execute(&mut cargo(
            "clippy --locked --workspace --all-targets --all-features -- -D warnings",
        ))
    })?;
    step("rustdoc", || {
        let mut doc = cargo("doc --locked --workspace --all-features --no-deps");
        execute(doc.env("RUSTDOCFLAGS", "-D warnings"))
    })?;
    step("each crate alone, without optional features", || {
        libraries.iter().map(String::as_str).chain(["adk-cli"]).try_for_each(|name| {
            execute(&mut cargo(&format!(
                "clippy --locked -p {name} --no-default-features -- -D warnings"
            )))
        })
    })?;
    let environment = step("outside programs", programs::install)?;
    step("tests", || {
        let mut tests = cargo("test --locked --workspace --no-fail-fast -- --include-ignored");
        execute(tests.envs(environment))
    })?;
    step("crashes", || crash(50))
}

pub(crate) fn crash(rounds: u32) -> Result<()> {
    execute(Command::new(cargo::programs()?.join("crash")).arg(rounds.to_string()))
}

fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("== {name}");
    let began = Instant::now();
    let done = work()?;
    eprintln!("== {name}: passed in {:.0?}", began.elapsed());
    Ok(done)
}
