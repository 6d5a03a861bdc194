//! Checks the dependencies' licences and sources with cargo-deny.

use std::process::Command;

use anyhow::Result;

use crate::cargo::{cache, cargo, run};

const VERSION: &str = "0.19.0";

pub(crate) fn check() -> Result<()> {
    let prefix = cache()?.join(format!("cargo-deny-{VERSION}"));
    let program = prefix.join("bin/cargo-deny");
    if !program.exists() {
        // A built package saves several minutes, where there is a way to get one.
        let mut packaged = Command::new("micromamba");
        packaged.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        if run(packaged.arg(&prefix).arg(format!("cargo-deny={VERSION}"))).is_err() {
            run(cargo(&format!("install --locked cargo-deny@{VERSION} --root")).arg(&prefix))?;
        }
    }
    run(Command::new(program).args(["--locked", "check", "licenses", "bans", "sources"]))
}
