//! Reads what servers write as JSON and is not quite that.

use std::fmt::Write;

use adk_core::json::parse_json;
use serde_json::Value;

/// What a session can store, less the levels that a result may be wrapped in.
const DEEPEST: usize = 96;

/// Reads a text that is one value, mended if need be.
pub(crate) fn parse(text: &str) -> Option<Value> {
    let text = text.trim();
    let mended = || first_value(text).filter(|(_, length)| *length == text.len());
    unrounded(text).or_else(|| mended().map(|(value, _)| value))
}

/// Reads valid JSON, in which an integer keeps all its digits.
pub(super) fn unrounded(text: &str) -> Option<Value> {
    fn may_be_rounded(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(may_be_rounded),
            Value::Object(fields) => fields.values().any(may_be_rounded),
            other => other.is_f64() && other.as_f64().is_some_and(|number| number.abs() > 9e18),
        }
    }
    let value = parse_json(text).ok()?;
    let mended = may_be_rounded(&value).then(|| first_value(text.trim())).flatten();
    Some(mended.map_or(value, |(mended, _)| mended))
}

/// Reads the object or list that `text` begins with, and returns it with its length in bytes.
///
/// Half a surrogate pair becomes U+FFFD. `NaN`, the infinities, numbers beyond a float and integers
/// beyond 64 bits become strings. A bare control character or backslash stands for itself. What is
/// nested too deeply is replaced by a notice.
pub(super) fn first_value(text: &str) -> Option<(Value, usize)> {
    let (mut json, mut rest) = (String::new(), text);
    let (mut depth, mut too_deep_from) = (0usize, 0);
    loop {
        let next = rest.chars().next()?;
        if depth == 0 && !matches!(next, '{' | '[') {
            return None;
        }
        rest = match next {
            '"' => string(&rest[1..], &mut json)?,
            '-' | '0'..='9' | 'N' | 'I' => number(rest, &mut json),
            _ => {
                json.push(next);
                &rest[next.len_utf8()..]
            }
        };
        if matches!(next, '{' | '[') {
            depth += 1;
            if depth == DEEPEST {
                too_deep_from = json.len() - 1;
            }
        } else if matches!(next, '}' | ']') {
            if depth == DEEPEST {
                json.replace_range(too_deep_from.., "\"[nested too deeply]\"");
            }
            depth -= 1;
            if depth == 0 {
                return Some((parse_json(json).ok()?, text.len() - rest.len()));
            }
        }
    }
}

/// Copies a string whose opening quote has been read, and returns what follows it.
fn string<'a>(mut rest: &'a str, json: &mut String) -> Option<&'a str> {
    json.push('"');
    loop {
        let special = rest.find(|c| matches!(c, '"' | '\\' | '\0'..='\x1f'))?;
        json.push_str(&rest[..special]);
        rest = &rest[special..];
        let (length, replacement) = match rest.as_bytes() {
            [b'"', ..] => {
                json.push('"');
                return Some(&rest[1..]);
            }
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => (2, None),
            [b'\\', ..] => match (code_unit(rest), rest.get(6..).and_then(code_unit)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
                (Some(0xD800..=0xDFFF), _) => (6, Some(0xFFFD)),
                (Some(_), _) => (6, None),
                (None, _) => (1, Some(u16::from(b'\\'))),
            },
            control => (1, control.first().map(|byte| u16::from(*byte))),
        };
        match replacement {
            Some(unit) => write!(json, "\\u{unit:04x}").ok()?,
            None => json.push_str(&rest[..length]),
        }
        rest = &rest[length..];
    }
}

fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    u16::from_str_radix(digits, 16).ok()
}

/// Copies a number, and returns what follows it.
fn number<'a>(text: &'a str, json: &mut String) -> &'a str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '+' | '.'));
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let is_beyond_json = word.parse().is_ok_and(|number: f64| !number.is_finite());
    let is_integer = word.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    let fits = word == "-" || word.parse::<i64>().is_ok() || word.parse::<u64>().is_ok();
    let quote = if is_beyond_json || (is_integer && !fits) { "\"" } else { "" };
    json.extend([quote, word, quote]);
    rest
}
