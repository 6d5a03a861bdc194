//! Packs the programs, the manual and the licences into an archive.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo::{cargo, host, output, run, target};

const PACKAGES: &str = "--locked --package adk-cli --package adk-monty";
const PROGRAMS: [&str; 2] = ["adk", "adk-monty-worker"];
const PAGES: &str = "README.md CONTRIBUTING.md LICENSE docs evals examples \
    crates/adk-cli/src/config/starter.toml";

/// This stands in for the file that some crates under this licence leave out.
const MIT: &str = include_str!("mit.txt");

/// Returns the path of the archive, which holds one folder.
pub(crate) fn build() -> Result<PathBuf> {
    let changes = output(Command::new("git").args(["status", "--porcelain"]))?;
    ensure!(changes.is_empty(), "an archive is of a commit, so commit these first:\n{changes}");
    run(&mut cargo(&format!("build --release {PACKAGES}")))?;
    let target = target("Cargo.toml")?;
    let name = format!("adk-{}-{}", env!("CARGO_PKG_VERSION"), host()?);
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join(&name);
    fs::create_dir(&folder)?;

    let programs = PROGRAMS.map(|program| target.join("release").join(program));
    run(Command::new("cp").args(programs).arg(&folder))?;
    let pages = scratch.path().join("pages.tar");
    run(Command::new("git").args(["archive", "HEAD", "-o"]).arg(&pages).args(PAGES.split(' ')))?;
    run(Command::new("tar").arg("-xf").arg(pages).current_dir(&folder))?;
    fs::write(folder.join("THIRD-PARTY-LICENSES"), licences()? + &crate::inspector::licences()?)?;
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
                let offers_mit = field("license").split(" OR ").any(|licence| licence == "MIT");
                ensure!(offers_mit, "{name} carries no text of its licence");
                let authors = package["authors"].as_array().into_iter().flatten();
                let authors = authors.filter_map(Value::as_str).chain(["the contributors"]);
                found
                    .push(format!("Copyright {}\n\n{MIT}", authors.collect::<Vec<_>>().join(", ")));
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
        if entry.file_type()?.is_dir() {
            texts.extend(notices(&entry.path())?);
        } else if is_notice && !name.ends_with(".RS") {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim().to_owned());
        }
    }
    Ok(texts)
}
