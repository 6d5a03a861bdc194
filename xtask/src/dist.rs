//! Packs the programs, the manual and the licences into an archive.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cargo::{cargo, host, output, run, target};

const PACKAGES: &str = "--locked --package adk-cli --package adk-monty";
const PROGRAMS: [&str; 2] = ["adk", "adk-monty-worker"];
const PAGES: [&str; 6] = ["README.md", "CONTRIBUTING.md", "LICENSE", "docs", "evals", "examples"];

/// Returns the path of the archive, which holds one folder.
pub(crate) fn build() -> Result<PathBuf> {
    run(&mut cargo(&format!("build --release {PACKAGES}")))?;
    let target = target("Cargo.toml")?;
    let name = format!("adk-{}-{}", env!("CARGO_PKG_VERSION"), host()?);
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join(&name);
    fs::create_dir(&folder)?;

    let programs = PROGRAMS.map(|program| target.join("release").join(program));
    run(Command::new("cp").arg("-R").args(programs).args(PAGES).arg(&folder))?;
    fs::write(folder.join("THIRD-PARTY-LICENSES"), licences()?)?;
    fs::create_dir_all(target.join("dist"))?;
    let archive = target.join(format!("dist/{name}.tar.gz"));
    run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(scratch.path()).arg(name))?;
    Ok(archive)
}

/// Returns each licence text once, under the crates in the programs that carry it.
fn licences() -> Result<String> {
    let tree = output(&mut cargo(&format!("tree {PACKAGES} --edges normal --prefix none")))?;
    let all = format!("metadata --locked --format-version 1 --filter-platform {}", host()?);
    let metadata: Value = serde_json::from_str(&output(&mut cargo(&all))?)?;
    let mut texts = BTreeMap::<String, String>::new();
    for package in metadata["packages"].as_array().context("Cargo listed no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        let is_linked = tree.lines().any(|line| line.split(" (").next() == Some(&name));
        if is_linked && !package["source"].is_null() {
            let mut found = notices(&Path::new(field("manifest_path")).with_file_name(""))?;
            if found.is_empty() {
                found.push("These crates name their licence and carry no text of it.".into());
            }
            let line = format!("{name} ({}) {}\n", field("license"), field("repository"));
            found.into_iter().for_each(|text| *texts.entry(text).or_default() += &line);
        }
    }
    let rule = "=".repeat(80);
    Ok(texts.iter().map(|(text, crates)| format!("{rule}\n{crates}\n{text}\n\n")).collect())
}

fn notices(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let is_notice = ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start));
        if is_notice && entry.path().is_file() {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim().to_owned());
        }
    }
    Ok(texts)
}
