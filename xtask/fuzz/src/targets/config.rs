//! A file for `--config` or `--mcp-config`, and after a line of `=`, the `.env` file beside it.

use std::{collections::BTreeMap, fs};

use anyhow::{Result, ensure};

use crate::config;

const DIVIDER: &[u8] = b"\n=\n";

pub(crate) fn check(input: &[u8]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(".mcp.json");
    let end = input.windows(DIVIDER.len()).position(|bytes| bytes == DIVIDER);
    let (file, variables) = input.split_at(end.unwrap_or(input.len()));
    fs::write(&path, file)?;
    fs::write(folder.path().join(".env"), variables)?;

    let mut servers = BTreeMap::new();
    let imported = config::imported::add(std::slice::from_ref(&path), &mut servers);
    let as_toml = folder.path().join("adk.toml");
    fs::rename(&path, &as_toml)?;
    for failure in [imported.err(), config::load(&as_toml).err()].into_iter().flatten() {
        let message = failure.message;
        let names_the_file = message.contains(".mcp.json") || message.contains("adk.toml");
        ensure!(names_the_file, "this does not say which file is wrong: {message}");
    }
    for (name, server) in servers {
        let ways = [server.command.is_some(), server.url.is_some()];
        ensure!(server.problem.is_some() || ways[0] != ways[1], "{name:?} is read as {server:?}");
    }
    Ok(())
}
