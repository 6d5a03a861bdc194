//! MCP servers from the JSON files of other programs: Claude Desktop, Cursor, VS Code and the like.

mod entry;
mod variables;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

use self::variables::Variables;
use super::{Mcp, file};
use crate::failure::Failure;

/// Where those programs keep their servers.
const PLACES: [&str; 5] =
    ["/mcpServers", "/servers", "/mcp/servers", "/mcp.servers", "/context_servers"];
const LONGEST_NAME: usize = 32;

/// Adds the servers of these files. Of two with one name, the later counts.
pub(crate) fn add(files: &[PathBuf], tables: &mut BTreeMap<String, Mcp>) -> Result<(), Failure> {
    let own = tables.clone();
    for path in files {
        let whole = load(path)?;
        let Some(servers) = servers(&whole) else {
            let why =
                "has no MCP servers; they belong in an object named \"mcpServers\" or \"servers\"";
            return Err(Failure::usage(format!("{path:?} {why}")));
        };
        let variables = Variables::new(workspace(path), &whole);
        for (written, server) in &servers {
            let name = short_name(written, &servers);
            let table = own.get(&name).cloned().unwrap_or_default();
            if table.command.is_some() || table.url.is_some() {
                tracing::warn!(
                    "[mcp.{name}] is used in place of the server of that name in {path:?}"
                );
            } else if entry::is_disabled(server) {
                tables.remove(&name);
            } else {
                tables.insert(name, entry::read(server, &variables, table));
            }
        }
    }
    Ok(())
}

fn load(path: &Path) -> Result<Value, Failure> {
    let text = file::read(path)?;
    parse(&text).map_err(|error| {
        if toml::from_str::<toml::Table>(&text).is_ok() {
            return Failure::usage(format!(
                "{path:?} is TOML; give it as --config, not as --mcp-config"
            ));
        }
        let number = error.line_display();
        let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
        let mut message = error.kind().to_string();
        if line.contains(['“', '”']) {
            message += "; if it has curly quotes, use straight ones";
        } else if line.starts_with("```") {
            message += "; remove the lines of backticks around the JSON";
        } else if message.contains("escape") {
            message += "; write each backslash of a path twice";
        }
        Failure::usage(format!("{}:{number}: {message}", path.display()))
    })
}

/// Reads JSON with comments and trailing commas.
fn parse(text: &str) -> Result<Value, jsonc_parser::errors::ParseError> {
    // Otherwise `C:\Users` would quietly lose its backslash.
    let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
    jsonc_parser::parse_to_serde_value(text, &options)
}

/// A file that several programs read may have servers in more than one place.
fn servers(whole: &Value) -> Option<Map<String, Value>> {
    let listed = PLACES.iter().filter_map(|place| whole.pointer(place)?.as_object());
    let is_bare = |all: &&Map<String, Value>| !all.is_empty() && all.values().all(entry::is_server);
    let listed = listed.cloned().reduce(|all, more| all.into_iter().chain(more).collect());
    listed.or_else(|| whole.as_object().filter(is_bare).cloned())
}

pub(super) fn has_servers(text: &str) -> bool {
    parse(text).is_ok_and(|whole| servers(&whole).is_some())
}

/// Returns the folder of the project that the file belongs to, or else the current one.
fn workspace(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let named = |path: &Path, names: &[&str]| names.iter().any(|name| path.ends_with(name));
    let project = match file.parent() {
        Some(folder) if named(folder, &[".vscode", ".cursor"]) => folder.parent(),
        folder => folder.filter(|_| named(&file, &[".mcp.json"])),
    };
    // The files in the home folder are for all projects.
    let project = project.filter(|project| Some(*project) != std::env::home_dir().as_deref());
    project.map_or_else(|| std::env::current_dir().unwrap_or_default(), Into::into)
}

/// Registries give names like `io.example/server`, which would leave no room for a tool's. A name
/// that would no longer differ from another's ends in a digest.
fn short_name(name: &str, all: &Map<String, Value>) -> String {
    let shorten = |name: &str| -> String {
        let is_long = name.chars().count() > LONGEST_NAME;
        let last = name.rsplit('/').find(|part| !part.is_empty()).filter(|_| is_long);
        last.unwrap_or(name).chars().take(LONGEST_NAME).collect()
    };
    let as_shown = |name: &str| adk_core::tool::wire_name(&shorten(name)).into_owned();
    let is_shared = all.keys().any(|other| other != name && as_shown(other) == as_shown(name));
    if !is_shared || as_shown(name) == name {
        return shorten(name);
    }
    let digest = adk_core::json::digest(name, &Value::Null);
    format!("{:.1$}-{digest:.4}", shorten(name), LONGEST_NAME - 5)
}
