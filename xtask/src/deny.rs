//! Checks the dependencies' licences and sources with cargo-deny.

use std::process::Command;

use anyhow::Result;

use crate::{
    cargo::{cargo, run},
    install::{cached, conda},
};

const VERSION: &str = "0.19.0";

pub(crate) fn check() -> Result<()> {
    let prefix = cached(&format!("cargo-deny-{VERSION}"), |folder| {
        // A built package saves several minutes, where there is a way to get one.
        conda(folder, &[&format!("cargo-deny={VERSION}")]).or_else(|_| {
            run(cargo(&format!("install --locked cargo-deny@{VERSION} --root")).arg(folder))
        })
    })?;
    let checks = ["--locked", "check", "licenses", "bans", "sources"];
    run(Command::new(prefix.join("bin/cargo-deny")).args(checks))
}
