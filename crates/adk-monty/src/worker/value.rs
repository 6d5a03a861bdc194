//! Python values as JSON, and back.
//!
//! A result that JSON has no form for becomes an object with one of the [`TAGS`] as its only key.
//! An argument must be plain JSON, because its receiver knows no tags.

use base64::{Engine, engine::general_purpose::STANDARD};
use monty_types::{DictPairs, MontyObject};
use serde_json::{Number, Value, json};

const TAGS: [&str; 7] = ["$int", "$float", "$bytes", "$set", "$dict", "$repr", "$truncated"];
/// A level of Python takes up to three of JSON, and stored JSON has fewer than a hundred.
const MAX_DEPTH: usize = 30;

/// Converts a result. If its JSON text is longer than `limit`, only the start of that is kept.
pub(super) fn result(object: &MontyObject, limit: usize) -> Value {
    let mut room = limit;
    let value = tagged(object, MAX_DEPTH, &mut room);
    let text = value.to_string();
    if text.len() <= limit {
        return value;
    }
    // Quoting the text can double it.
    json!({"$truncated": text[..text.floor_char_boundary(limit / 2)]})
}

/// Every value and every byte of text uses up `room`, so that a huge value costs no more than the
/// limit. What is left out by then is beyond the part that [`result`] keeps.
fn tagged(object: &MontyObject, depth: usize, room: &mut usize) -> Value {
    let Some(depth) = depth.checked_sub(1) else {
        return json!({"$truncated": "nested too deeply"});
    };
    *room = room.saturating_sub(1);
    let mut items = |items: &[MontyObject]| -> Value {
        items.iter().map_while(|item| (*room > 0).then(|| tagged(item, depth, room))).collect()
    };
    match object {
        MontyObject::List(values) | MontyObject::Tuple(values) => items(values),
        MontyObject::Set(values) | MontyObject::FrozenSet(values) => json!({"$set": items(values)}),
        MontyObject::Dict(pairs) => {
            let converted = pairs.iter().map_while(|(key, value)| {
                (*room > 0).then(|| (tagged(key, depth, room), tagged(value, depth, room)))
            });
            if is_plain_dict(pairs) {
                converted
                    .map(|(key, value)| (key.as_str().unwrap_or("").to_owned(), value))
                    .collect()
            } else {
                json!({"$dict": converted.collect::<Vec<_>>()})
            }
        }
        MontyObject::String(text) => {
            let kept = &text[..text.ceil_char_boundary(*room)];
            *room = room.saturating_sub(kept.len());
            kept.into()
        }
        MontyObject::Bytes(bytes) => {
            let kept = &bytes[..bytes.len().min(*room)];
            *room -= kept.len();
            json!({"$bytes": STANDARD.encode(kept)})
        }
        other => scalar(other).unwrap_or_else(|| match other {
            MontyObject::BigInt(number) => json!({"$int": number.to_string()}),
            MontyObject::Float(_) => json!({"$float": other.py_repr()}),
            MontyObject::Repr(text) => json!({"$repr": text}),
            _ => json!({"$repr": other.py_repr()}),
        }),
    }
}

fn is_plain_dict(pairs: &DictPairs) -> bool {
    let reads_as_tag = |key: &str| pairs.len() == 1 && TAGS.contains(&key);
    pairs.iter().all(|(key, _)| matches!(key, MontyObject::String(key) if !reads_as_tag(key)))
}

fn scalar(object: &MontyObject) -> Option<Value> {
    match object {
        MontyObject::None => Some(Value::Null),
        MontyObject::Bool(flag) => Some((*flag).into()),
        MontyObject::Int(number) => Some((*number).into()),
        MontyObject::BigInt(number) => u64::try_from(number).ok().map(Value::from),
        MontyObject::Float(number) => Number::from_f64(*number).map(Value::Number),
        _ => None,
    }
}

/// Converts an argument, or says what in it is not JSON.
pub(super) fn argument(object: MontyObject) -> Result<Value, String> {
    plain(object, 2 * MAX_DEPTH)
}

fn plain(object: MontyObject, depth: usize) -> Result<Value, String> {
    let depth = depth.checked_sub(1).ok_or("a value that is nested this deeply")?;
    match object {
        MontyObject::String(text) | MontyObject::Path(text) => Ok(text.into()),
        MontyObject::List(items) | MontyObject::Tuple(items) => {
            items.into_iter().map(|item| plain(item, depth)).collect()
        }
        MontyObject::Dict(pairs) => pairs
            .into_iter()
            .map(|(key, value)| match key {
                MontyObject::String(key) => Ok((key, plain(value, depth)?)),
                _ => Err("a dict with a key that is not a string".into()),
            })
            .collect(),
        other => scalar(&other).ok_or_else(|| match other {
            MontyObject::BigInt(_) => "an integer of more than 64 bits".into(),
            _ => other.py_repr().chars().take(60).collect(),
        }),
    }
}

/// Converts JSON from the host, in which no key is a tag.
pub(super) fn object(value: &Value) -> MontyObject {
    match value {
        Value::Null => MontyObject::None,
        Value::Bool(flag) => MontyObject::Bool(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(small), _) => MontyObject::Int(small),
            (_, Some(large)) => MontyObject::BigInt(large.into()),
            _ => MontyObject::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => MontyObject::String(text.clone()),
        Value::Array(items) => MontyObject::List(items.iter().map(object).collect()),
        Value::Object(fields) => MontyObject::Dict(
            fields.iter().map(|(key, v)| (MontyObject::String(key.clone()), object(v))).collect(),
        ),
    }
}
