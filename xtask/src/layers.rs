//! Keeps a crate's modules in layers, so that each can be read and tested without those above.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

/// Each crate's modules, from the lowest to the highest. One may import only those before it.
const LAYERS: [(&str, &str); 5] = [
    (
        "adk-runner",
        "text error spans control catalog log hooks gate call step turn session policy agent \
         worker trial",
    ),
    (
        "adk-model",
        "prices retry fallback http wire preset provider route negotiate checks exchange \
         admission model builder constructors",
    ),
    (
        "adk-mcp",
        "error redact wire child inbox lines http server connection oauth questions call failure \
         link resources listing output rules tool toolset builder",
    ),
    (
        "adk-server",
        "error refusal respond trace inspector caller tokens shares access fields body places \
         runs service extractors target answers files readiness google native routes connection \
         api server builder",
    ),
    (
        "adk-cli",
        "failure signals config show telemetry logging wiring answers prompt files transcript \
         sessions doctor eval mcp serve args follow advice init turn chat",
    ),
];

pub(crate) fn check() -> Result<()> {
    let mut faults = Vec::new();
    for (name, layers) in LAYERS {
        let layers: Vec<&str> = layers.split(' ').collect();
        for entry in fs::read_dir(format!("crates/{name}/src"))? {
            let path = entry?.path();
            let module = path.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
            if matches!(module, "lib" | "main") {
                continue;
            }
            let layer = layers.iter().position(|name| *name == module);
            let layer =
                layer.with_context(|| format!("give {name}'s {module} a place in {}", file!()))?;
            collect_faults(&path, &layers[..=layer], &mut faults)?;
        }
    }
    ensure!(
        faults.is_empty(),
        "imports from a higher layer, or through the crate's root:\n{}",
        faults.join("\n")
    );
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
