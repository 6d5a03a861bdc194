//! Reads JSON values as they are written.
//!
//! The reader of [`Value`] takes an object whose first key is `$serde_json::private::RawValue` for
//! a message from its own library, and fails or returns something else. Tools and models can write
//! any key, so their values are read here.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use crate::State;

/// If a program turns on `arbitrary_precision`, the parser hands a fraction over under this key.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Parses JSON text, in which no key has a special meaning.
pub fn parse_json(text: impl AsRef<[u8]>) -> Result<Value, serde_json::Error> {
    serde_json::from_slice(text.as_ref()).map(|Exact(value)| value)
}

/// Reads a value as [`parse_json`] does, for a field's `deserialize_with`.
pub fn exact_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    deserializer.deserialize_any(ExactVisitor)
}

/// Reads an optional field as [`exact_value`] does.
pub fn exact_option<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Exact(value)| value))
}

/// Reads a list as [`exact_value`] does.
pub fn exact_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Exact(value)| value).collect())
}

/// Reads an object as [`exact_value`] does.
pub fn exact_object<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Map<String, Value>, D::Error> {
    match exact_value(deserializer)? {
        Value::Object(fields) => Ok(fields),
        _ => Err(serde::de::Error::custom("expected an object")),
    }
}

pub(crate) fn exact_state<'de, D: Deserializer<'de>>(deserializer: D) -> Result<State, D::Error> {
    let state = BTreeMap::<String, Exact>::deserialize(deserializer)?;
    Ok(state.into_iter().map(|(key, Exact(value))| (key, value)).collect())
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Exact(#[serde(deserialize_with = "exact_value")] Value);

struct ExactVisitor;

impl<'de> Visitor<'de> for ExactVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        exact_value(deserializer)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_string<E>(self, value: String) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Exact(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, Exact(value))) = source.next_entry()? {
            fields.insert(key, value);
        }
        if fields.len() == 1
            && fields.keys().all(|key| key == NUMBER_KEY)
            && let Ok(number @ Value::Number(_)) = Value::deserialize(&fields)
        {
            return Ok(number);
        }
        Ok(Value::Object(fields))
    }
}
