//! Runs Cargo and the programs that it builds.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The words that build and run every test.
pub(crate) const TEST: &str = "test --locked --workspace --all-features";

/// Returns the workspace's folder. Cargo names it at run time, so one build serves every clone.
pub(crate) fn root() -> PathBuf {
    let manifest = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&manifest).join("..")
}

/// Returns what Cargo knows of a workspace's own packages.
pub(crate) fn metadata(manifest: &str) -> Result<Value> {
    let words =
        format!("metadata --locked --no-deps --format-version 1 --manifest-path {manifest}");
    Ok(serde_json::from_str(&output(&mut cargo(&words))?)?)
}

/// Returns the folder in which Cargo builds a workspace.
pub(crate) fn target(manifest: &str) -> Result<PathBuf> {
    Ok(metadata(manifest)?["target_directory"].as_str().context("Cargo named no target")?.into())
}

/// Returns the name of this machine's platform.
pub(crate) fn host() -> Result<String> {
    Ok(output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().into())
}

/// Makes a Cargo command from words separated by spaces.
pub(crate) fn cargo(words: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // Some build scripts watch the variables that `cargo run` set for this program, and would run
    // again, with all that depends on them, each time those come and go.
    let own = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in own.filter(|n| n.starts_with("CARGO_PKG_") || n.starts_with("CARGO_MANIFEST_")) {
        command.env_remove(name);
    }
    command.args(words.split_whitespace());
    command
}

/// Runs a command, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(status.success(), "{} failed ({status})", describe(command));
    Ok(())
}

/// Runs a command and returns its standard output, or fails if it does.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {}", describe(command)))?;
    ensure!(output.status.success(), "{} failed ({})", describe(command), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

/// Builds the workspace's programs, and returns the folder that has them.
///
/// All are built together, with the features that the tests use, so that nothing is built twice.
pub(crate) fn programs() -> Result<PathBuf> {
    let build = format!("{TEST} --no-run --message-format json-render-diagnostics");
    let messages = output(&mut cargo(&build))?;
    let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let adk = messages.find(|m| m["target"]["name"] == "adk" && m["profile"]["test"] == false);
    let adk = adk.as_ref().and_then(|message| message["executable"].as_str());
    Ok(adk.and_then(|path| Path::new(path).parent()).context("Cargo did not build adk")?.into())
}
