//! Keeps the runner's modules in layers, so that each can be read and tested without those above.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

const SOURCES: &str = "crates/adk-runner/src";

/// From the lowest to the highest. A module may import only those before it.
const LAYERS: [&str; 16] = [
    "text", "error", "spans", "control", "catalog", "log", "hooks", "gate", "call", "step", "turn",
    "session", "policy", "agent", "worker", "trial",
];

pub(crate) fn check() -> Result<()> {
    let mut faults = Vec::new();
    for entry in fs::read_dir(SOURCES)? {
        let path = entry?.path();
        let module = path.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
        if module != "lib" {
            let layer = LAYERS.iter().position(|name| *name == module);
            let layer = layer.with_context(|| format!("give {module} a place in {}", file!()))?;
            collect_faults(&path, &LAYERS[..=layer], &mut faults)?;
        }
    }
    ensure!(faults.is_empty(), "imports from a higher layer:\n{}", faults.join("\n"));
    Ok(())
}

fn collect_faults(path: &Path, allowed: &[&str], faults: &mut Vec<String>) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?
            .try_for_each(|entry| collect_faults(&entry?.path(), allowed, faults));
    }
    let imports = imports(&fs::read_to_string(path)?);
    let forbidden = imports.iter().filter(|name| !allowed.contains(&name.as_str()));
    faults.extend(forbidden.map(|name| format!("{} -> {name}", path.display())));
    Ok(())
}

/// Returns the first name of each path that starts at the crate's root. Comments may link anywhere.
fn imports(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name = |path: &str| -> String {
        path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        if !rest.starts_with('{') {
            names.push(first_name(rest));
            continue;
        }
        let mut depth = 0;
        for (index, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&rest[index + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn imports_are_found_in_groups_and_in_expressions_but_not_in_comments() {
    let source = "/// See [`crate::Agent`].\nuse crate::{\n  log::{Call, View},\n  turn,\n};\n\
                  pub(crate) fn f(a: A, b: B) { crate::step::admit() }";
    assert_eq!(imports(source), ["log", "turn", "step"]);
}
