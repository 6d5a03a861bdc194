//! Lints the inspector's JavaScript, and checks the libraries that it carries.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::{cargo::run, install::npm};

const LINTERS: [&str; 4] =
    ["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1", "typescript@7.1.2"];
/// Each file in `vendor`, its package, and where that has it.
const LIBRARIES: [(&str, &str, &str); 2] = [
    ("preact.js", "preact@11.3.0", "preact/dist/preact.mjs"),
    ("markdown-it.js", "markdown-it@15.2.2", "markdown-it/dist/browser/markdown-it.esm.min.mjs"),
];
const INSPECTOR: &str = "crates/adk-server/inspector";

/// Runs ESLint, and TypeScript's checker on the types in the comments.
pub(crate) fn lint() -> Result<()> {
    check_libraries()?;
    let tools = npm(&LINTERS)?;
    // ESLint finds what a configuration imports from the folder of that file.
    let config = tools.join("eslint.config.mjs");
    fs::copy(Path::new(INSPECTOR).join("eslint.config.mjs"), &config)?;
    let tool = |name| Command::new(tools.join("node_modules/.bin").join(name));
    let options = [".", "--max-warnings=0", "--config"];
    run(tool("eslint").current_dir(INSPECTOR).args(options).arg(config))?;
    run(tool("tsc").args(["--project", INSPECTOR]))
}

/// Nobody can review minified code, so each library must be its release, byte for byte.
fn check_libraries() -> Result<()> {
    let packages = npm(&LIBRARIES.map(|(_, package, _)| package))?.join("node_modules");
    for (name, package, source) in LIBRARIES {
        let (ours, released) =
            (Path::new(INSPECTOR).join("vendor").join(name), packages.join(source));
        let is_same = fs::read(&ours)? == fs::read(&released)?;
        ensure!(is_same, "{ours:?} is not that of {package}; copy {released:?} over it");
    }
    Ok(())
}

/// Returns the licences of those libraries, and of what they have inside.
pub(crate) fn licences() -> Result<String> {
    Ok(fs::read_to_string(Path::new(INSPECTOR).join("vendor/LICENSES"))?)
}
