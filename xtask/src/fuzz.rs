//! Builds `xtask/fuzz` with libFuzzer's coverage, and runs its targets.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::{
    cargo::{self, cargo, host},
    install::cache,
};

const TARGETS: [&str; 14] = [
    "address", "calls", "commands", "config", "files", "import", "markdown", "mcp", "messages",
    "openapi", "python", "skills", "streams", "worker",
];

/// The parsers have no unsafe code, so they need no sanitiser, and so no nightly compiler.
const FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to fuzz
    #[arg(value_parser = TARGETS, default_values = TARGETS)]
    targets: Vec<String>,
    /// How long to fuzz each
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (folder, host) = (cache()?.join("fuzz"), host()?);
    // Naming the platform keeps the flags from build scripts. No interpreter runs, so it can be slow.
    let build = format!(
        "build --locked --package fuzz --target {host} --config profile.dev.opt-level=1 \
         --config profile.dev.package.monty.opt-level=0 --config profile.dev.debug=false --target-dir"
    );
    cargo::run(cargo(&build).arg(&folder).env("RUSTFLAGS", FLAGS))?;
    for target in &options.targets {
        let (corpus, seeds) = (folder.join(target), Path::new("xtask/fuzz/seeds").join(target));
        fs::create_dir_all(&corpus)?;
        let mut fuzzer = Command::new(folder.join(&host).join("debug/fuzz"));
        fuzzer.env("ADK_FUZZ", target).args(["-timeout=10", "-max_len=16384"]);
        fuzzer.arg(format!("-max_total_time={}", options.seconds));
        // What it finds becomes a seed, and so a test that fails until the fault is fixed.
        fuzzer.arg(format!("-artifact_prefix={}/", seeds.display()));
        cargo::run(fuzzer.arg(corpus).arg(seeds))?;
    }
    Ok(())
}
