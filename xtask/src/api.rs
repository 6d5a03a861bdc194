//! Keeps a snapshot of each library's public API, so that no change to it goes unseen.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    cargo::{cargo, run, target},
    install::cache,
};

/// JSON output is unstable in rustdoc. Unlocking it for Cargo too would rebuild the dependencies.
const RUSTDOC: &str =
    "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc -Z unstable-options --output-format json \"$@\"\n";

pub(crate) fn check(libraries: &[String]) -> Result<()> {
    let mut changes = String::new();
    for (path, current) in listings(libraries)? {
        let stored = fs::read_to_string(&path).unwrap_or_default();
        changes.extend(difference(&stored, &current).map(|line| format!("{path}: {line}\n")));
    }
    ensure!(
        changes.is_empty(),
        "the public API has changed:\n{changes}If the change is meant, run `cargo xtask api`."
    );
    Ok(())
}

pub(crate) fn write(libraries: &[String]) -> Result<()> {
    listings(libraries)?.into_iter().try_for_each(|(path, text)| Ok(fs::write(path, text)?))
}

/// Returns the path of each snapshot, and what it should hold. Auto traits are listed, because a
/// private field can take `Send` or `Sync` from a type.
fn listings(libraries: &[String]) -> Result<Vec<(String, String)>> {
    let rustdoc = cache()?.join("rustdoc-json");
    fs::write(&rustdoc, RUSTDOC)?;
    fs::set_permissions(&rustdoc, PermissionsExt::from_mode(0o755))?;
    // Cargo does not know of the JSON, and would take it for fresh if it found its own pages.
    let folder = target("Cargo.toml")?.join("doc");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    run(cargo("doc --quiet --locked --workspace --all-features --no-deps --lib")
        .env("RUSTDOC", rustdoc))?;

    let listing = |name: &String| {
        let json = folder.join(format!("{}.json", name.replace('-', "_")));
        let required = required_methods(&serde_json::from_slice(&fs::read(&json)?)?);
        let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
        let lines = api.items().map(ToString::to_string).filter(|line| is_promised(line));
        Ok((format!("api/{name}.txt"), lines.chain(required).map(|line| line + "\n").collect()))
    };
    // Those crates are internal, and promise nothing.
    let is_internal = |name: &str| matches!(name, "adk-http" | "adk-internal");
    libraries.iter().filter(|name| !is_internal(name)).map(listing).collect()
}

/// Lists what an implementer must write, since the loss of a default breaks one too.
fn required_methods(rustdoc: &Value) -> BTreeSet<String> {
    let (index, mut lines) = (&rustdoc["index"], BTreeSet::new());
    let name = |item: &Value| item["name"].as_str().unwrap_or_default().to_owned();
    let items = index.as_object().into_iter().flat_map(|index| index.values());
    for item in items.filter(|item| item["crate_id"] == 0) {
        let members = item["inner"]["trait"]["items"].as_array().into_iter().flatten();
        let members = members.map(|id| &index[id.to_string()]);
        let required = members.filter(|member| member["inner"]["function"]["has_body"] == false);
        lines.extend(required.map(|method| format!("required {}::{}", name(item), name(method))));
    }
    lines
}

/// Leaves out the traits that stable Rust cannot name, and those of unwinding.
fn is_promised(line: &str) -> bool {
    let traits =
        ["::Freeze for", "::UnsafeUnpin for", "::StructuralPartialEq for", "UnwindSafe for"];
    !traits.iter().any(|name| line.contains(name))
}

fn difference<'a>(stored: &'a str, current: &'a str) -> impl Iterator<Item = String> {
    let only = |sign: char, here: &'a str, there: &'a str| {
        let there: BTreeSet<_> = there.lines().collect();
        let lines = here.lines().filter(move |line| !there.contains(line));
        lines.map(move |line| format!("{sign} {line}"))
    };
    only('-', stored, current).chain(only('+', current, stored))
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_removed_and_added_items_are_reported() {
        let changes: Vec<_> =
            super::difference("fn a()\r\nfn b()\r\n", "fn c()\nfn a()\n").collect();
        assert_eq!(changes, ["- fn b()", "+ fn c()"]);
    }
}
