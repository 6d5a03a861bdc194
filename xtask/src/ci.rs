//! Every check, from the cheapest to the dearest.

use std::{process::Command, time::Instant};

use anyhow::Result;

use crate::{
    api, bench,
    cargo::{self, cargo, run as execute},
    deny, edges, inspector, layers,
    postgres::Postgres,
    programs, python, released,
};

pub(crate) fn run() -> Result<()> {
    step("format", || execute(&mut cargo("fmt --all --check")))?;
    let libraries = step("crate edges", edges::check)?;
    step("the layers of modules", layers::check)?;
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
    step("the public API", || api::check(&libraries))?;
    step("the released API", released::check)?;
    step("each crate alone, without optional features", || {
        libraries.iter().map(String::as_str).chain(["adk-cli"]).try_for_each(|name| {
            execute(&mut cargo(&format!(
                "clippy --locked -p {name} --no-default-features -- -D warnings"
            )))
        })
    })?;
    let environment = step("outside programs", programs::install)?;
    step("the inspector's JavaScript", inspector::lint)?;
    step("Python", python::lint)?;
    step("the benchmark's sources", bench::lint)?;
    step("tests", || {
        let postgres = Postgres::start(programs::postgres()?)?;
        let mut tests = cargo(&format!("{} --no-fail-fast -- --include-ignored", cargo::TEST));
        execute(tests.envs(environment).env("ADK_TEST_POSTGRES", postgres.url()))
    })?;
    step("examples", examples)?;
    step("crashes", || crash(50))
}

/// Runs the examples that need no model server. The tests run the others.
fn examples() -> Result<()> {
    let built = cargo::programs()?.join("examples");
    for source in std::fs::read_dir("examples")? {
        let source = source?.path();
        let name = source.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
        if !["research", "support_service"].contains(&name) {
            execute(&mut Command::new(built.join(name)))?;
        }
    }
    Ok(())
}

pub(crate) fn crash(rounds: u32) -> Result<()> {
    execute(Command::new(cargo::programs()?.join("crash")).arg(rounds.to_string()))
}

pub(crate) fn soak(first: u64, plays: u64) -> Result<()> {
    let mut test = cargo(
        "test --locked --profile soak -p adk-runner --test runner random_faults -- --nocapture",
    );
    execute(
        test.env("ADK_TEST_FIRST_PLAY", first.to_string()).env("ADK_TEST_PLAYS", plays.to_string()),
    )
}

fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("== {name}");
    let began = Instant::now();
    let done = work()?;
    eprintln!("== {name}: passed in {:.0?}", began.elapsed());
    Ok(done)
}
