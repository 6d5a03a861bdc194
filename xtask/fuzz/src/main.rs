//! Feeds arbitrary bytes to one of the project's parsers, through the public API.
//!
//! `ADK_FUZZ` names the target. Built by `cargo xtask fuzz`, this is a libFuzzer program. Otherwise
//! it replays the files that it is given, and its test replays everything in `seeds`.

#![cfg_attr(fuzzing, no_main)]

mod commands;
mod import;
mod streams;
mod worker;

use std::env;

use anyhow::{Result, bail};
use tokio::runtime::Builder;

/// Fails if the input shows a fault. A refusal of the input is no fault.
fn check(target: &str, input: &[u8]) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    match target {
        "commands" => runtime.block_on(commands::check(input)),
        "import" => runtime.block_on(import::check(input)),
        "streams" => runtime.block_on(streams::check(input)),
        "worker" => runtime.block_on(worker::check(input)),
        _ => bail!("there is no target {target:?}"),
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Err(fault) = check(&env::var("ADK_FUZZ").unwrap_or_default(), input) {
        eprintln!("{fault:#}");
        std::process::abort();
    }
});

#[cfg(not(fuzzing))]
fn main() -> Result<()> {
    let target = env::var("ADK_FUZZ")?;
    env::args_os().skip(1).try_for_each(|path| check(&target, &std::fs::read(path)?))
}

#[test]
fn no_seed_shows_a_fault() {
    for target in ["commands", "import", "streams", "worker"] {
        for seed in std::fs::read_dir(format!("seeds/{target}")).unwrap() {
            let path = seed.unwrap().path();
            let checked = check(target, &std::fs::read(&path).unwrap());
            assert!(checked.is_ok(), "{path:?}: {checked:?}");
        }
    }
}
