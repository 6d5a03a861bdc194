//! Lints the inspector's JavaScript.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::{cargo::run, install::npm};

const LINTERS: [&str; 4] =
    ["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1", "typescript@7.1.2"];
const INSPECTOR: &str = "crates/adk-server/inspector";

/// Runs ESLint, and TypeScript's checker on the types in the comments.
pub(crate) fn lint() -> Result<()> {
    let tools = npm(&LINTERS)?;
    // ESLint finds what a configuration imports from the folder of that file.
    let config = tools.join("eslint.config.mjs");
    fs::copy(Path::new(INSPECTOR).join("eslint.config.mjs"), &config)?;
    let tool = |name| Command::new(tools.join("node_modules/.bin").join(name));
    let options = [".", "--max-warnings=0", "--config"];
    run(tool("eslint").current_dir(INSPECTOR).args(options).arg(config))?;
    run(tool("tsc").args(["--project", INSPECTOR]))
}
