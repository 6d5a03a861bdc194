//! Keeps each library independent of its siblings, so that users pay only for what they pick.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::cargo;

/// Checks the workspace, and returns the names of its libraries.
pub(crate) fn check() -> Result<Vec<String>> {
    let metadata = cargo::metadata("Cargo.toml")?;
    let faults: Vec<String> = libraries(&metadata).flat_map(faults).collect();
    ensure!(faults.is_empty(), "forbidden dependencies:\n{}", faults.join("\n"));
    let lock = std::fs::read_to_string("Cargo.lock")?;
    let stranger = |entry: &&str| entry.contains("name = \"adk-") && entry.contains("source = ");
    let stranger = lock.split("[[package]]").find(stranger);
    ensure!(stranger.is_none(), "this crate is not ours: {}", stranger.unwrap_or_default());
    Ok(libraries(&metadata).map(|library| name(library).into()).collect())
}

fn name(package: &Value) -> &str {
    package["name"].as_str().unwrap_or_default()
}

fn libraries(metadata: &Value) -> impl Iterator<Item = &Value> {
    let packages = metadata["packages"].as_array().into_iter().flatten();
    packages.filter(|package| !["adk-cli", "adk-tests", "fuzz", "xtask"].contains(&name(package)))
}

fn faults(library: &Value) -> Vec<String> {
    let dependencies = library["dependencies"].as_array().into_iter().flatten();
    let forbidden = dependencies.filter(|dependency| match (name(library), name(dependency)) {
        (_, other) if !other.starts_with("adk-") => false,
        _ if dependency["path"].is_null() => true,
        (_, "adk-internal") => false,
        ("adk-core" | "adk-internal", _) => true,
        (_, "adk-core" | "adk-http") | ("adk-server" | "adk-testing", "adk-runner") => false,
        ("adk-code", "adk-monty") => dependency["optional"] != true && dependency["kind"] != "dev",
        _ => true,
    });
    forbidden.map(|dependency| format!("{} -> {}", name(library), name(dependency))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::faults;

    #[test]
    fn only_the_core_the_internal_crates_and_the_three_exceptions_are_allowed() {
        let edge = |from: &str, to: &str, optional: bool, path: Option<&str>| {
            let dependency = json!({"name": to, "optional": optional, "path": path});
            faults(&json!({"name": from, "dependencies": [dependency]})).is_empty()
        };
        assert!(edge("adk-model", "adk-core", false, Some("..")));
        assert!(edge("adk-mcp", "adk-http", false, Some("..")));
        assert!(!edge("adk-core", "adk-http", false, Some("..")));
        assert!(edge("adk-core", "adk-internal", false, Some("..")));
        assert!(!edge("adk-internal", "adk-core", false, Some("..")));
        assert!(edge("adk-server", "adk-runner", false, Some("..")));
        assert!(edge("adk-testing", "adk-runner", false, Some("..")));
        assert!(!edge("adk-testing", "adk-session", false, Some("..")));
        assert!(edge("adk-code", "adk-monty", true, Some("..")));
        assert!(edge("adk-model", "serde", false, None));
        assert!(!edge("adk-code", "adk-monty", false, Some("..")));
        assert!(!edge("adk-runner", "adk-model", true, Some("..")));
        assert!(!edge("adk-model", "adk-core", false, None));
    }
}
