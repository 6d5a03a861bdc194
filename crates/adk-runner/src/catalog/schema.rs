//! Checks arguments against a tool's whole JSON Schema, and says how to put them right.

use adk_core::{ToolCall, json::too_deep};
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::text::excerpt;

/// The violations that one piece of feedback lists.
const MAX_VIOLATIONS: usize = 8;

pub(crate) struct Schema(Validator);

impl Schema {
    /// Compiles a schema. References outside it are never fetched.
    pub(crate) fn compile(schema: &Value) -> Result<Self, String> {
        if !schema.is_object() || schema.get("type").is_some_and(|name| name != "object") {
            return Err("must take an object as its arguments, such as a struct".into());
        }
        validator(schema).map(Self)
    }

    /// Returns valid arguments in place of invalid ones, if they can be read in only one way.
    pub(crate) fn repair(&self, written: &str) -> Option<String> {
        super::repair::repair(&self.0, written)
    }

    /// Returns the call's arguments, or feedback for the model. `source` is the compiled schema.
    pub(crate) fn check(&self, source: &Value, call: &ToolCall) -> Result<Value, String> {
        let arguments = call.parsed_arguments().map_err(|error| {
            let written = excerpt(&call.arguments, 300);
            format!("The arguments are not valid JSON ({error}). You wrote: {written}")
        })?;
        if !arguments.is_object() || too_deep(&arguments) {
            return Err("The arguments must be a JSON object, nested at most 100 deep.".into());
        }
        if self.0.is_valid(&arguments) {
            return Ok(arguments);
        }
        let violations = violations(&self.0, source, &arguments, "the arguments");
        Err(format!("Invalid arguments. {violations}. Correct them and call again."))
    }
}

/// Says why no answer could be checked against a schema, if so.
pub(crate) fn check_schema(schema: &Value) -> Result<(), String> {
    validator(schema).map(drop)
}

/// Checks a value that a person gave, which the message calls `what`.
pub(crate) fn check_value(schema: &Value, value: &Value, what: &str) -> Result<(), String> {
    let violations = violations(&validator(schema)?, schema, value, what);
    if violations.is_empty() { Ok(()) } else { Err(violations) }
}

fn validator(schema: &Value) -> Result<Validator, String> {
    let mut schema = schema.clone();
    bound_integers(&mut schema);
    let validator = jsonschema::options().offline().should_validate_formats(true).build(&schema);
    validator
        .map_err(|error| format!("has an invalid schema: {}", excerpt(&error.to_string(), 300)))
}

/// Gives each integer the range of its format. A schema that is made from a Rust type says
/// `uint32` and no more, and validators know no such format.
fn bound_integers(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(bound_integers),
        Value::Object(fields) => {
            let format = fields.get("format").and_then(Value::as_str);
            if let Some((least, most)) = format.and_then(integer_range) {
                fields.entry("minimum").or_insert(least.into());
                fields.entry("maximum").or_insert(most.into());
            }
            for (key, value) in fields {
                let is_data = key == "const" || (key == "enum" && value.is_array());
                if !is_data {
                    bound_integers(value);
                }
            }
        }
        _ => {}
    }
}

fn integer_range(format: &str) -> Option<(i64, u64)> {
    Some(match format {
        "int8" => (i8::MIN.into(), i8::MAX as u64),
        "int16" => (i16::MIN.into(), i16::MAX as u64),
        "int32" => (i32::MIN.into(), i32::MAX as u64),
        "int64" | "int" => (i64::MIN, i64::MAX as u64),
        "uint8" => (0, u8::MAX.into()),
        "uint16" => (0, u16::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        "uint64" | "uint" => (0, u64::MAX),
        _ => return None,
    })
}

fn violations(validator: &Validator, source: &Value, value: &Value, what: &str) -> String {
    let errors = validator.iter_errors(value).take(MAX_VIOLATIONS);
    errors.map(|error| describe(source, &error, what)).collect::<Vec<_>>().join(". ")
}

/// Names the field, what is wrong with it, the constraint, and what the constraint expects.
fn describe(source: &Value, error: &ValidationError<'_>, what: &str) -> String {
    let (field, given) = match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => (format!("In `{}`", excerpt(path, 100)), error.instance().to_string()),
        None if error.instance().is_object() => (format!("In {what}"), "the object".into()),
        None => (format!("In {what}"), error.instance().to_string()),
    };
    let problem = error.masked_with(excerpt(&given, 60).into_owned()).to_string();
    let expected = source.pointer(error.schema_path().as_str()).map(Value::to_string);
    let expected = expected.map_or(String::new(), |value| format!(": {}", excerpt(&value, 300)));
    format!("{field}: {} ({}{expected})", excerpt(&problem, 300), error.kind().keyword())
}
