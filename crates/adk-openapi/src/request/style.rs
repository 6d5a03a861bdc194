//! Writes a value in the style of its parameter.

use serde_json::Value;

use crate::{
    escape::escape,
    operation::{Parameter, Style},
};

/// Returns a string as it is, and anything else as JSON. A schema takes `5.0` for an integer, and
/// a server may not.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// Returns the items of a list, or the keys and values of an object, each passed through `escape`.
fn items(value: &Value, style: Style, escape: impl Fn(&str) -> String) -> Vec<String> {
    let between = if let Style::Joined(sign) = style { separator(sign) } else { "=" };
    let plain = |value: &Value| escape(&text(value));
    match value {
        _ if style == Style::Json => vec![escape(&value.to_string())],
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(plain).collect(),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| format!("{}{between}{}", escape(key), plain(value))).collect()
        }
        Value::Null => Vec::new(),
        other => vec![plain(other)],
    }
}

fn separator(sign: char) -> &'static str {
    match sign {
        ' ' => "%20",
        '|' => "%7C",
        _ => ",",
    }
}

/// Writes a value as one text.
pub(super) fn joined(value: &Value, style: Style, escape: impl Fn(&str) -> String) -> String {
    let between = if let Style::Joined(sign) = style { separator(sign) } else { "," };
    items(value, style, escape).join(between)
}

/// Writes a value as the `name=value` pairs of a query or a form.
pub(super) fn pairs(name: &str, value: &Value, style: Style) -> Vec<String> {
    let pair = |value: String| format!("{}={value}", escape(name));
    let inner = |key: String, value| pairs(&format!("{name}[{key}]"), value, style);
    match (style, value) {
        (_, Value::Null) => Vec::new(),
        (Style::Exploded, Value::Object(fields)) => {
            let flat = |value: &Value| if value.is_object() { Style::Json } else { style };
            fields.iter().flat_map(|(key, value)| pairs(key, value, flat(value))).collect()
        }
        (Style::Exploded, _) => items(value, style, escape).into_iter().map(pair).collect(),
        (Style::Deep, Value::Object(fields)) => {
            fields.iter().flat_map(|(key, value)| inner(key.clone(), value)).collect()
        }
        (Style::Deep, Value::Array(items)) => {
            items.iter().enumerate().flat_map(|(at, item)| inner(at.to_string(), item)).collect()
        }
        _ => vec![pair(joined(value, style, escape))],
    }
}

/// Writes a value of a path. With an empty one, or mere slashes, it would be the collection's.
pub(super) fn in_path(parameter: &Parameter, value: &Value) -> Option<String> {
    let Parameter { name, style, .. } = parameter;
    let plain =
        Some(joined(value, *style, escape)).filter(|it| !it.replace("%2F", "").is_empty())?;
    Some(match parameter.lead {
        Some(';') => format!(";{}", pairs(name, value, *style).join(";")),
        Some(_) if *style == Style::Exploded => {
            format!(".{}", items(value, *style, escape).join("."))
        }
        Some(_) => format!(".{plain}"),
        None => plain,
    })
}
