//! Checks that no snippet in a file of hostile Python harms the host or its REPL's state.

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::cargo;

/// The check is an example of `adk-monty`, so that this program links no interpreter.
pub(crate) fn run(data: &Path) -> Result<()> {
    let check = cargo::programs()?.join("examples/python_cases");
    cargo::run(Command::new(check).arg(data.join("python-cases.json")))
}
