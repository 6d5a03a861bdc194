//! Parses the files that people write, and points at their mistakes.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::text;
use crate::failure::Failure;

const LIMIT_MIB: u64 = 16;

/// Reads a text file, with every line end as `\n`.
pub(crate) fn read(path: &Path) -> Result<String, Failure> {
    let text = text::read(path, LIMIT_MIB)
        .map_err(|error| Failure::usage(format!("cannot read {path:?}: {error}")))?;
    // Old Windows tools end a file with this character.
    Ok(text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads a TOML file, or a JSON file if its name says so.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<T, Failure> {
    parse(path, path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")))
}

pub(super) fn load_json<T: DeserializeOwned>(path: &Path) -> Result<T, Failure> {
    parse(path, true)
}

fn parse<T: DeserializeOwned>(path: &Path, is_json: bool) -> Result<T, Failure> {
    let text = &read(path)?;
    let parsed = if is_json {
        serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            (error.line(), message.rsplit_once(" at line ").map_or(&*message, |m| m.0).to_owned())
        })
    } else {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            (before.matches('\n').count() + 1, error.message().to_owned())
        })
    };
    parsed.map_err(|(number, message)| {
        let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
        Failure::usage(format!("{}:{number}: {}", path.display(), advise(&message, line)))
    })
}

/// Rewords a parser's message. The line itself is not quoted, since it may hold a secret.
fn advise(message: &str, line: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let kind = match message.split(" `").next() {
        Some("unknown field") => "key",
        Some("unknown variant") => "value",
        _ if line.contains(['“', '”', '‘', '’']) && !message.starts_with("invalid type") => {
            return format!("{message}; if a value is in curly quotes, use straight ones");
        }
        _ if line.trim_start().starts_with("```") => {
            return format!("{message}; take out the lines of ``` around the text");
        }
        _ if line.trim_start().starts_with("//") => {
            return format!("{message}; this file cannot have comments that begin with //");
        }
        _ if message.ends_with("expected a sequence") => {
            return format!("{message}; write a list, as in [\"one\", \"two\"]");
        }
        _ if line.contains('\u{a0}') => {
            return format!("{message}; the line has a no-break space, so retype its spaces");
        }
        _ if line.contains('\\') && message.contains("escape") || message.contains("unicode") => {
            return format!("{message}; put a path with backslashes in 'single quotes'");
        }
        _ => return message.into(),
    };
    let wrong = quoted.next().unwrap_or_default();
    let valid: Vec<&str> = quoted.collect();
    match nearest(wrong, valid.iter().copied()) {
        Some(near) => format!("unknown {kind} `{wrong}`; did you mean `{near}`?"),
        None => format!("unknown {kind} `{wrong}`; expected one of: {}", valid.join(", ")),
    }
}

/// Returns the valid name that a wrong one was most likely meant to be.
pub(crate) fn nearest<'a>(wrong: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let scored = valid.map(|name| {
        let part = wrong.len() >= 3 && name.contains(&wrong);
        (strsim::jaro_winkler(&wrong, name).max(if part { 0.8 } else { 0.0 }), name)
    });
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
