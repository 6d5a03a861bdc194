//! An OpenAPI file as plain JSON. References are followed only when something needs them.

use std::{fs::File, io::Read, path::Path};

use adk_core::json::{exact_value, parse_json};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_saphyr::{NonFiniteFloatPolicy, options::DuplicateKeyPolicy};

pub(crate) const MAX_BYTES: usize = 64 << 20;
/// How many values a YAML file may have, with its aliases written out.
const MAX_YAML_NODES: usize = 5_000_000;
/// How many references in a row are followed.
const MAX_HOPS: usize = 32;

pub(crate) struct Document(Value);

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read it: {error}"))?;
        Self::parse(&bytes)
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
        }
        let text = adk_internal::decode(bytes).exact();
        let text = text.ok_or("it is not UTF-8 text; save it as that")?;
        let root = match text.trim_start().chars().next() {
            Some('<') => return Err("it is a web page; name the JSON or YAML file itself".into()),
            // YAML may begin with a brace too, and reads JSON that has a comma too many.
            Some('{' | '/') => parse_json(&*text)
                .or_else(|error| yaml(&text).map_err(|_| format!("it is not valid JSON: {error}"))),
            _ => yaml(&text),
        }?;
        let version = root["openapi"].as_str().map_or(root["openapi"].to_string(), Into::into);
        if root.get("swagger").is_some() {
            Err("it is Swagger 2.0; convert it to OpenAPI 3, as swagger2openapi does".into())
        } else if root["openapi"].is_null() {
            Err("it has no `openapi` field, so it is no OpenAPI file".into())
        } else if version.trim().split('.').next() != Some("3") {
            Err(format!("it has the version {version:.20}, and only OpenAPI 3 is read"))
        } else {
            Ok(Self(root))
        }
    }

    pub(crate) fn root(&self) -> &Value {
        &self.0
    }

    /// Returns what a reference names, if that is in this file. Nothing is ever fetched.
    pub(crate) fn target(&self, reference: &str) -> Option<&Value> {
        self.0.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy())
    }

    /// Returns a value, or else what it refers to.
    pub(crate) fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference).ok_or_else(|| {
                format!("{reference:.200?} is not in the file; bundle all its parts into one")
            })?;
        }
        Err("its references go round in a circle".into())
    }
}

fn yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        // `NO` and `0123` are a country and a postcode.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: 2 * MAX_YAML_NODES,
            max_nodes: MAX_YAML_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| exact_value(yaml))
        .map_err(|error| format!("it is not valid YAML: {error}"))
}

/// Returns the items of a list. Anything else has none.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns the fields of an object. Anything else has none.
pub(crate) fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
