//! Replays recorded and odd streams through the model routes.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::cargo;

/// The checks live in the `tests` member, so that this program links none of the kit.
pub(crate) fn run(data: &Path) -> Result<()> {
    ensure!(
        data.join("stream-cases.json").is_file(),
        "{} has no stream-cases.json; name the folder of outside data",
        data.display()
    );
    cargo::run(Command::new(cargo::programs()?.join("check-routes")).arg("conformance").arg(data))
}
