//! Feeds arbitrary bytes to one of the project's parsers.
//!
//! `ADK_FUZZ` names the target. Built by `cargo xtask fuzz`, this is a libFuzzer program. Otherwise
//! it replays the files that it is given, as the tests do with everything in `seeds`.

#![cfg_attr(fuzzing, no_main)]

#[allow(unused, reason = "only the parsers are used")]
mod borrowed;
mod server;
mod targets;
mod turn;

use std::env;

use anyhow::Result;

// The command's source looks for these here.
use crate::borrowed::{config, failure};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Err(fault) = check(input) {
        eprintln!("{fault:#}");
        std::process::abort();
    }
});

#[cfg(not(fuzzing))]
fn main() -> Result<()> {
    env::args_os().skip(1).try_for_each(|path| check(&std::fs::read(path)?))
}

fn check(input: &[u8]) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(targets::check(&env::var("ADK_FUZZ")?, input))
}
