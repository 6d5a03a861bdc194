//! The type that an answer must have.

use std::sync::Arc;

use adk_core::json::{parse_json, schema_of, too_deep};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    catalog::{check_schema, check_value},
    text::excerpt,
};

#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) schema: Arc<Value>,
    /// A type can refuse what its schema allows.
    deserialise: fn(&Value) -> Result<(), serde_json::Error>,
}

impl Output {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let schema = Arc::new(schema_of::<T>().to_value());
        Self { schema, deserialise: |value| T::deserialize(value).map(drop) }
    }

    pub(crate) fn of_schema(schema: Arc<Value>) -> Self {
        Self { schema, deserialise: |_| Ok(()) }
    }

    /// Tells a model how to answer.
    pub(crate) fn demand(&self) -> String {
        format!("Give your final answer as JSON alone, matching this schema: {}", self.schema)
    }

    /// Returns the value that a reply has, or else what is wrong with it.
    pub(super) fn read(&self, text: &str) -> Result<Value, String> {
        let takes_text = self.schema["type"] == "string";
        let value = match parse_json(without_fence(text)) {
            Ok(value) if value.is_string() || !takes_text => value,
            Err(error) if !takes_text => return Err(format!("It is not JSON ({error})")),
            _ => text.trim().into(),
        };
        self.check(&value).map(|()| value)
    }

    pub(super) fn check(&self, value: &Value) -> Result<(), String> {
        if too_deep(value) {
            return Err("It nests more than 100 deep".into());
        }
        // A server may take a schema that is not quite one. Then only the server can judge by it.
        if let Err(why) = check_value(&self.schema, value, "the answer")
            && check_schema(&self.schema).is_ok()
        {
            return Err(why);
        }
        (self.deserialise)(value).map_err(|error| excerpt(&error.to_string(), 500).into())
    }
}

/// Models put JSON in a Markdown block, whatever they are told.
fn without_fence(text: &str) -> &str {
    let inside = || {
        let block = text.trim().strip_prefix("```")?.strip_suffix("```")?;
        Some(block.split_once('\n').map_or(block, |(_label, code)| code))
    };
    inside().unwrap_or(text)
}
