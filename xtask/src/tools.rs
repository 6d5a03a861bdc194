//! Measures tool search, and the loading of an OpenAPI file, on outside data.

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::cargo::{self, cargo};

pub(crate) fn search(data: &Path) -> Result<()> {
    cargo::run(Command::new(cargo::programs()?.join("check_tools")).arg("search").arg(data))
}

pub(crate) fn openapi(file: &Path) -> Result<()> {
    let words = "run --locked --release -p adk-tests --bin check_tools -- openapi";
    cargo::run(cargo(words).arg(file))
}
