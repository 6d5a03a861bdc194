//! Fails if the public API has lost anything that the latest release had.
//!
//! `api/released` holds that release's snapshots. They are replaced only by those of the next one.

use std::{collections::BTreeSet, fs};

use anyhow::{Result, ensure};

/// Compares the snapshots, so the current ones must have been checked first.
pub(crate) fn check() -> Result<()> {
    let mut breaks = String::new();
    for file in fs::read_dir("api/released")? {
        let file = file?;
        let path = format!("api/{}", file.file_name().display());
        let current = fs::read_to_string(&path).unwrap_or_default();
        for line in broken(&fs::read_to_string(file.path())?, &current) {
            breaks += &format!("{path}: {line}\n");
        }
    }
    ensure!(
        breaks.is_empty(),
        "this would break programs that use the latest release:\n{breaks}Put each item back as it \
         was, and give each new method of a trait a default."
    );
    Ok(())
}

fn broken(released: &str, current: &str) -> Vec<String> {
    let (released, current) = (promises(released), promises(current));
    let gone = released.difference(&current).filter(|line| !line.starts_with("required "));
    let is_of_a_released_trait = |method: &&str| {
        let name = format!("::{}", method.split("::").next().unwrap_or_default());
        let paths = released.iter().filter_map(|line| line.strip_prefix("pub trait "));
        paths.filter_map(|rest| rest.split([' ', '<']).next()).any(|path| {
            // A colon follows the name of a trait that has supertraits.
            path.trim_end_matches(':').ends_with(&name)
        })
    };
    let required = current.difference(&released).filter_map(|line| line.strip_prefix("required "));
    let demanded = required.filter(is_of_a_released_trait);
    let gone = gone.map(|line| format!("gone or changed: {line}"));
    gone.chain(demanded.map(|method| format!("has no default: {method}"))).collect()
}

/// Returns a snapshot's lines without what no program can see.
fn promises(snapshot: &str) -> BTreeSet<String> {
    let (mut lines, mut in_trait_impl) = (BTreeSet::new(), false);
    for line in snapshot.lines() {
        if !is_method(line) && !line.starts_with("pub type ") {
            in_trait_impl = line.starts_with("impl") && line.contains(" for ");
        }
        // The trait fixes these, however they are spelled.
        if !(in_trait_impl && is_method(line)) {
            lines.insert(without_modules(without_private_fields(line)));
        }
    }
    lines
}

fn is_method(line: &str) -> bool {
    let function = line.strip_prefix("pub fn ").or(line.strip_prefix("pub async fn "));
    let path = function.and_then(|function| function.split(['(', '<']).next());
    path.is_some_and(|path| path.contains(char::is_uppercase))
}

fn without_private_fields(line: &str) -> &str {
    let is_private = |fields: &str| fields.chars().all(|c| "_, )".contains(c));
    match line.split_once('(') {
        Some((name, fields)) if name.contains("pub struct ") && is_private(fields) => name,
        _ => line,
    }
}

/// A type that an item mentions is listed under the module that defines it, which may be private.
/// Only the item's own path, which is the first on its line, is one that programs write.
fn without_modules(line: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut keeps_next_path = !line.starts_with("impl");
    let shorten = |word: &str| {
        if !word.contains("::") || std::mem::take(&mut keeps_next_path) {
            return word.to_owned();
        }
        let is_module = |part: &&str| part.starts_with(char::is_lowercase);
        let (package, rest) = word.split_once("::").unwrap_or_default();
        let (modules, last) = rest.rsplit_once("::").unwrap_or(("", rest));
        let types = modules.split("::").filter(|part| !part.is_empty()).skip_while(is_module);
        [package].into_iter().chain(types).chain([last]).collect::<Vec<_>>().join("::")
    };
    line.split_inclusive(|c| !is_in_path(c)).map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::broken;

    const RELEASED: &str = "pub struct kit::Tool(_)
impl kit::Tool
pub fn kit::Tool::usage(&self) -> kit::response::Usage
impl core::cmp::PartialEq for kit::Tool
pub fn kit::Tool::eq(&self, &kit::Tool) -> bool
pub fn kit::tool::wire_name(&str) -> u8
pub trait kit::Store: core::marker::Send
required Store::open
";

    #[test]
    fn what_no_program_can_see_may_change() {
        for (old, new) in [
            ("(_)", "(_, _)"),
            ("kit::response::Usage", "kit::model::usage::Usage"),
            ("&kit::Tool)", "&Self)"),
            ("required Store::open\n", ""),
            ("required Store::open", "required Store::open\nrequired NewTrait::open"),
        ] {
            assert_eq!(broken(RELEASED, &RELEASED.replace(old, new)), [""; 0], "{new}");
        }
    }

    #[test]
    fn any_other_change_is_a_break() {
        for (old, new) in [
            ("response::Usage", "response::Cost"),
            ("usage(&self)", "usage(&mut self)"),
            ("kit::tool::wire_name", "kit::wire_name"),
            ("-> u8", "-> u16"),
            ("PartialEq", "PartialOrd"),
            ("marker::Send", "marker::Send + core::marker::Sync"),
            ("required Store::open", "required Store::open\nrequired Store::close"),
        ] {
            assert_eq!(broken(RELEASED, &RELEASED.replace(old, new)).len(), 1, "{new}");
        }
    }
}
