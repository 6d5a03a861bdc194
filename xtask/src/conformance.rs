//! Replays recorded and odd streams through the model routes.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::cargo;

/// The checks live in the `tests` member, so that this program links none of the kit.
pub(crate) fn run(shared: &Path) -> Result<()> {
    ensure!(
        shared.join("stream-cases.json").is_file(),
        "{} has no stream-cases.json; name the folder of shared material",
        shared.display()
    );
    cargo::run(Command::new(cargo::programs()?.join("check-routes")).arg("conformance").arg(shared))
}
