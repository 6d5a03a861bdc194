//! Recognises a file that was given as the configuration and is something else.

use std::path::Path;

use super::{file, imported};
use crate::failure::Failure;

/// Returns what to do with such a file, in place of the parser's `complaint`.
pub(super) fn explain(path: &Path, complaint: Failure) -> Failure {
    let Ok(text) = file::read(path) else { return complaint };
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    let mut lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let first = lines.next().unwrap_or_default();
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    let looks_like_yaml =
        first == "---" || first.split_once(':').is_some_and(|(key, _)| is_key(key));

    let advice = if imported::has_servers(&text) {
        "lists MCP servers for another program; give it as --mcp-config, not as --config"
    } else if ending == "md" {
        "is Markdown; to make it the agent's instruction, give it as --instruction-file"
    } else if ending == "yaml" || ending == "yml" || looks_like_yaml {
        "is YAML, and adk's configuration is TOML; `adk init adk.toml` writes a file with every \
         key, into which you can copy your settings"
    } else if ending != "json" && first.starts_with('{') {
        "is JSON, which is read only from a file whose name ends in .json"
    } else {
        return complaint;
    };
    Failure::usage(format!("{path:?} {advice}"))
}
