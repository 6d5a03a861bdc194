//! Checks that no snippet in a file of hostile Python harms the host or its REPL's state.

use std::path::Path;

use anyhow::Result;

use crate::cargo::{self, cargo};

/// The check is an example of `adk-monty`, so that this program links no interpreter.
pub(crate) fn run(shared: &Path) -> Result<()> {
    let check = "run --quiet --package adk-monty --example python_cases --";
    cargo::run(cargo(check).arg(shared.join("python-cases.json")))
}
