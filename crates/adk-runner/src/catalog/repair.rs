//! Repairs the slips in a call's arguments that the schema shows how to read.
//!
//! Only a value that the schema refuses is touched, and the result has to be valid as a whole.
//! Anything else stays as it was written, and the model gets feedback on that.

use std::fmt::Write;

use adk_core::json::{parse_json, too_deep};
use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use serde_json::Value;

/// A round may decode an object, whose own fields the next round repairs.
const ROUNDS: usize = 4;
/// A float holds any number of this many digits exactly enough to give them back.
const EXACT_DIGITS: usize = 15;

pub(super) fn repair(schema: &Validator, written: &str) -> Option<String> {
    let as_written = parse_json(written).ok();
    let mut arguments = match as_written.clone().or_else(|| decode(written))? {
        Value::String(twice) => decode(&twice)?,
        once => once,
    };
    for _ in 0..=ROUNDS {
        if !arguments.is_object() || too_deep(&arguments) {
            return None;
        }
        if schema.is_valid(&arguments) {
            return (as_written.as_ref() != Some(&arguments)).then(|| arguments.to_string());
        }
        let mut changes = Vec::new();
        schema.iter_errors(&arguments).for_each(|error| propose(&error, &mut changes));
        if changes.is_empty() {
            return None;
        }
        for (path, value) in changes {
            apply(&mut arguments, &path, value)?;
        }
    }
    None
}

/// Adds the place of a refused value and its other reading, which for a null is its absence.
fn propose(error: &ValidationError<'_>, changes: &mut Vec<(String, Option<Value>)>) {
    let path = error.instance_path().as_str();
    let branches = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => &context[..],
        _ => &[],
    };
    let is_other_type = |error: &ValidationError<'_>| {
        matches!(error.kind(), Kind::Type { .. }) && error.instance_path().as_str() == path
    };
    let no_branch_takes_it = branches.iter().all(|errors| errors.iter().any(is_other_type));
    let is_about_type = is_other_type(error) || (!branches.is_empty() && no_branch_takes_it);
    // In a map, a null may well mean "remove this entry".
    let field = path.rsplit('/').next().unwrap_or_default();
    let is_declared = error.evaluation_path().as_str().contains(&format!("/properties/{field}/"));
    match &**error.instance() {
        Value::Null if is_declared => changes.push((path.into(), None)),
        Value::String(text) if is_about_type => {
            let decoded = decode(text).filter(|value| says_the_same(value, text));
            changes.extend(decoded.map(|value| (path.into(), Some(value))));
        }
        _ => {
            // An optional object is a choice between it and null, of which only one can be meant.
            let mut meant = branches.iter().filter(|errors| !errors.iter().any(is_other_type));
            if let (Some(errors), None) = (meant.next(), meant.next()) {
                errors.iter().for_each(|error| propose(error, changes));
            }
        }
    }
}

fn says_the_same(value: &Value, text: &str) -> bool {
    fn has_float(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_float),
            Value::Object(fields) => fields.values().any(has_float),
            other => other.is_f64(),
        }
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    let is_long = |number: &str| number.bytes().filter(u8::is_ascii_digit).count() > EXACT_DIGITS;
    let loses_digits = has_float(value) && numbers.any(is_long);
    !loses_digits && !matches!(value, Value::Null | Value::String(_))
}

/// Fails for a null in a list, whose removal would move the items after it.
fn apply(arguments: &mut Value, path: &str, value: Option<Value>) -> Option<()> {
    if let Some(value) = value {
        *arguments.pointer_mut(path)? = value;
    } else {
        let (parent, key) = path.rsplit_once('/')?;
        let key = key.replace("~1", "/").replace("~0", "~");
        arguments.pointer_mut(parent)?.as_object_mut()?.shift_remove(&key);
    }
    Some(())
}

/// Reads JSON whose strings may have bare line breaks and tabs.
fn decode(text: &str) -> Option<Value> {
    let mut escaped = String::with_capacity(text.len());
    let (mut in_string, mut after_backslash) = (false, false);
    for next in text.chars() {
        if in_string && !after_backslash && matches!(next, '\n' | '\r' | '\t') {
            let _ = write!(escaped, "\\u{:04x}", u32::from(next));
            continue;
        }
        in_string ^= next == '"' && !after_backslash;
        after_backslash = next == '\\' && !after_backslash;
        escaped.push(next);
    }
    parse_json(escaped).ok()
}
