//! Lints the project's Python, and installs the packages that its tests use.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::{cargo::run, install::pip};

/// The folders of Python that the crates carry, which need only the standard library.
const FOLDERS: [&str; 2] =
    ["crates/adk-monty/src/worker/compat/python", "crates/adk-sandbox/python"];

/// Returns a Python with the packages that the REPL's tests and its benchmark use.
pub(crate) fn for_analysis() -> Result<PathBuf> {
    Ok(pip(&["pandas==3.1.2", "matplotlib==3.11.2", "openpyxl==3.1.5"])?.join("python"))
}

/// Returns a Python that can serve the application whose OpenAPI file the tests read.
pub(crate) fn for_fastapi() -> Result<PathBuf> {
    Ok(pip(&["fastapi==0.170.4", "uvicorn==0.58.0", "python-multipart==0.0.37"])?.join("python"))
}

/// Runs ruff's checker and formatter on the whole repository, and mypy on each of its programs.
pub(crate) fn lint() -> Result<()> {
    let tools = pip(&["ruff==0.17.8", "mypy==2.5.0"])?;
    run(Command::new(tools.join("ruff")).args(["check", "--no-cache"]))?;
    run(Command::new(tools.join("ruff")).args(["format", "--check", "--no-cache"]))?;
    let mypy = || {
        let mut mypy = Command::new(tools.join("mypy"));
        mypy.args(["--strict", "--cache-dir"]).arg(tools.join("../mypy-cache"));
        mypy
    };
    for folder in FOLDERS {
        run(mypy().arg(folder))?;
    }
    let as_a_workflow =
        ["--disable-error-code=top-level-await", "--disable-error-code=name-defined"];
    run(mypy().args(as_a_workflow).arg("examples/research.py"))?;
    run(mypy().args(["tests/tests/cli/billing.py", "--python-executable"]).arg(for_fastapi()?))?;
    for (script, python) in crate::bench::scripts()? {
        run(mypy().args([script, "--python-executable"]).arg(python))?;
    }
    Ok(())
}
