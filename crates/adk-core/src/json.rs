//! JSON as the kit handles it, for routes, stores and tools that are to do the same.
//!
//! `serde_json` gives some keys a special meaning, and tools and models can write any key. So read
//! their values with [`parse_json`], or in a struct with [`exact_value`] and its like.
//!
//! ```
//! let text = r#"{"$serde_json::private::RawValue":"1"}"#;
//! assert_eq!(adk_core::json::parse_json(text)?.to_string(), text);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod exact;

use adk_internal::hex;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) use self::exact::exact_state;
pub use self::exact::{exact_list, exact_object, exact_option, exact_value, parse_json};

/// The JSON reader stops at 128 levels, and an event wraps its values in a few of its own.
pub(crate) const MAX_DEPTH: usize = 100;

/// Tells whether `value` nests too deeply to be stored and read back.
#[doc(hidden)]
pub fn too_deep(value: &Value) -> bool {
    fn exceeds(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room == 0 || items.iter().any(|v| exceeds(v, room - 1)),
            Value::Object(fields) => room == 0 || fields.values().any(|v| exceeds(v, room - 1)),
            _ => false,
        }
    }
    exceeds(value, MAX_DEPTH)
}

/// Returns the SHA-256, in hexadecimal, of the compact JSON text `[name, value]`, with keys sorted
/// and whole numbers written without a fraction. Stored signatures depend on this form.
#[doc(hidden)]
pub fn digest(name: &str, value: &Value) -> String {
    let text = Value::Array(vec![name.into(), canonical(value)]).to_string();
    hex(Sha256::digest(text))
}

fn canonical(value: &Value) -> Value {
    /// Above this, a float no longer names one integer.
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            fields.into_iter().map(|(key, value)| (key.clone(), canonical(value))).collect()
        }
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() <= EXACT => (float as i64).into(),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}

/// Returns the schema of `T` with subschemas inlined and the type's own name left out, which is
/// what small models follow best.
pub fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema
}
