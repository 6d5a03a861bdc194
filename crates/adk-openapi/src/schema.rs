//! From the schemas of a file to the JSON Schema of a tool's arguments.
//!
//! Only keywords that are known and well formed are kept, so the result is valid whatever the file
//! has. It may allow more than the server does, and never less.

use std::collections::VecDeque;

use serde_json::{Map, Value, json};

use crate::{
    document::{Document, fields, items},
    operation::{Body, Format, Parameter},
};

/// How many schemas one tool's is made of. Beyond that, a field may be anything.
const MAX_SCHEMAS: usize = 5_000;
/// How deep they nest before a reference leads to `$defs`.
const MAX_DEPTH: usize = 32;
const DESCRIPTION_CHARS: usize = 500;
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];
const FILE: &str = "The name of one of the session's files.";

/// [`outline`] or [`whole`].
pub(crate) type Form = fn(&Document, &[&Parameter], Option<&Body>) -> Value;

/// Returns the names and the plain types of the arguments, which is cheap.
pub(crate) fn outline(
    document: &Document,
    parameters: &[&Parameter],
    body: Option<&Body>,
) -> Value {
    arguments(parameters, body, |schema, _| {
        let schema = document.resolve(schema).unwrap_or(&Value::Null);
        types(schema).map_or(json!({}), |types| json!({"type": types}))
    })
}

/// Returns the whole schema, with all that it refers to.
pub(crate) fn whole(document: &Document, parameters: &[&Parameter], body: Option<&Body>) -> Value {
    let mut converter = Converter {
        document,
        named: Vec::new(),
        waiting: VecDeque::new(),
        room: MAX_SCHEMAS,
        takes_files: body.is_some_and(|body| body.format == Format::Multipart),
    };
    let mut schema = arguments(parameters, body, |schema, about| {
        let mut converted = converter.convert(schema, Some(&[]), 0);
        if let Some(about) = about.and_then(|_| description(schema, about)) {
            converted["description"] = about.into();
        }
        converted
    });
    while let Some((name, target)) = converter.waiting.pop_front() {
        schema["$defs"][name] = converter.convert(target, Some(&[target]), 0);
    }
    schema
}

fn arguments<'a>(
    parameters: &[&'a Parameter],
    body: Option<&'a Body>,
    mut convert: impl FnMut(&'a Value, Option<&str>) -> Value,
) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for parameter in parameters {
        let schema = convert(&parameter.schema, parameter.description.as_deref());
        properties.insert(parameter.argument.clone(), schema);
        required.extend(parameter.is_required.then_some(parameter.argument.as_str()));
    }
    if let Some(body) = body {
        let schema = match body.format {
            Format::File => json!({"type": "string", "description": FILE}),
            Format::Text => {
                let kind = body.media_type.as_deref().unwrap_or("text/plain");
                json!({"type": "string", "description": format!("The text, as {kind}.")})
            }
            _ => convert(&body.schema, body.description.as_deref()),
        };
        properties.insert("body".into(), schema);
        required.extend(body.is_required.then_some("body"));
    }
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

/// Tells whether this very schema is that of raw bytes.
pub(crate) fn is_file(schema: &Value) -> bool {
    let is_raw = schema.get("contentEncoding").is_none()
        && schema["contentMediaType"].as_str().is_some_and(|kind| !kind.ends_with("json"));
    is_raw || schema["format"] == "binary" || schema["type"] == "file"
}

struct Converter<'a> {
    document: &'a Document,
    /// The schemas that have a place in `$defs`.
    named: Vec<(String, &'a Value)>,
    /// Those of them that are still to be converted, the nearest first.
    waiting: VecDeque<(String, &'a Value)>,
    room: usize,
    takes_files: bool,
}

impl<'a> Converter<'a> {
    /// `around` has the schemas that are being written out for this same value, and is absent
    /// inside a field or an item. Only there may a reference stay one, so checking a value always
    /// ends, even where a type and its subtypes each refer to the other.
    fn convert(&mut self, schema: &'a Value, around: Option<&[&'a Value]>, depth: usize) -> Value {
        let mut out = Map::new();
        if self.takes_files && is_file(schema) {
            let about = format!("{FILE} {}", schema["description"].as_str().unwrap_or_default());
            return json!({"type": "string", "description": about.trim()});
        }
        if self.room == 0 || depth > MAX_DEPTH {
            return json!({});
        }
        self.room -= 1;
        if let Some(target) = schema["$ref"].as_str().and_then(|to| self.document.target(to))
            && let Value::Object(referred) = self.refer(schema, target, around, depth)
        {
            out = referred;
        }
        let mut own = plain_keywords(schema);
        self.add_inner(schema, &mut own, depth + 1);
        for (keyword, into) in [("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")] {
            let branches = items(&schema[keyword]).map(|it| self.convert(it, around, depth + 1));
            let branches: Vec<Value> = branches.collect();
            if !branches.is_empty() {
                own.insert(into.into(), branches.into());
            }
        }
        // Version 3.1 allows keywords beside a reference, and both must hold.
        if own.keys().any(|keyword| keyword != "description" && out.contains_key(keyword)) {
            return json!({"allOf": [out, own]});
        }
        out.extend(own);
        let is_combined = ["$ref", "allOf", "anyOf"].iter().any(|it| out.contains_key(*it));
        if schema["nullable"] == true && (is_combined || schema.get("$ref").is_some()) {
            return json!({"anyOf": [out, {"type": "null"}]});
        }
        out.into()
    }

    fn refer(
        &mut self,
        schema: &Value,
        target: &'a Value,
        around: Option<&[&'a Value]>,
        depth: usize,
    ) -> Value {
        let is_target = |other: &Value| std::ptr::eq(other, target);
        let inner = ["$ref", "properties", "additionalProperties", "items", "prefixItems"];
        let has = |keywords: &[&str]| keywords.iter().any(|it| target.get(it).is_some());
        let is_simple = !has(&inner) && !has(&["allOf", "anyOf", "oneOf"]);
        match around {
            Some(around) if around.iter().any(|other| is_target(other)) => json!({}),
            Some(around) => self.convert(target, Some(&[around, &[target]].concat()), depth + 1),
            None if is_simple => self.convert(target, None, depth + 1),
            None => {
                let known = self.named.iter().find(|(_, other)| is_target(other));
                let known = known.map(|(name, _)| name.clone());
                let name = known.unwrap_or_else(|| self.name(schema, target));
                json!({"$ref": format!("#/$defs/{name}")})
            }
        }
    }

    fn name(&mut self, schema: &Value, target: &'a Value) -> String {
        let last = schema["$ref"].as_str().and_then(|to| to.rsplit('/').next()).unwrap_or_default();
        let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if name.is_empty() || self.named.iter().any(|(other, _)| *other == name) {
            name = format!("{name}-{}", self.named.len());
        }
        self.named.push((name.clone(), target));
        self.waiting.push_back((name.clone(), target));
        name
    }

    /// Adds the schemas of fields and items. A field that only a server may write is not asked for.
    fn add_inner(&mut self, schema: &'a Value, out: &mut Map<String, Value>, depth: usize) {
        let document = self.document;
        let is_read_only = |field: &Value| {
            field["readOnly"] == true
                || document.resolve(field).is_ok_and(|it| it["readOnly"] == true)
        };
        if schema["properties"].is_object() {
            let writable = fields(&schema["properties"]).filter(|(_, field)| !is_read_only(field));
            let writable = writable.map(|(name, it)| (name.clone(), self.convert(it, None, depth)));
            out.insert("properties".into(), writable.collect::<Map<_, _>>().into());
        }
        let mut required: Vec<&str> = Vec::new();
        for name in items(&schema["required"]).filter_map(Value::as_str) {
            if !required.contains(&name) && !property(document, schema, name).any(is_read_only) {
                required.push(name);
            }
        }
        if !required.is_empty() {
            out.insert("required".into(), required.into());
        }
        // Fields that match a pattern are not additional, and patterns are not kept.
        match &schema["additionalProperties"] {
            _ if schema.get("patternProperties").is_some() => {}
            Value::Bool(any) => drop(out.insert("additionalProperties".into(), (*any).into())),
            more @ Value::Object(_) => {
                out.insert("additionalProperties".into(), self.convert(more, None, depth));
            }
            _ => {}
        }
        let first: Vec<_> =
            items(&schema["prefixItems"]).map(|it| self.convert(it, None, depth)).collect();
        if !first.is_empty() {
            out.insert("prefixItems".into(), first.into());
        }
        if schema["items"].is_object() || schema["type"] == "array" {
            out.insert("items".into(), self.convert(&schema["items"], None, depth));
        }
    }
}

/// Returns a schema with all that it refers to or combines.
pub(crate) fn parts<'a>(document: &'a Document, schema: &'a Value) -> Vec<&'a Value> {
    let (mut parts, mut next) = (vec![schema], 0);
    while let Some(&part) = parts.get(next).filter(|_| next < MAX_DEPTH) {
        parts.extend(part["$ref"].as_str().and_then(|to| document.target(to)));
        parts.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| items(&part[keyword])));
        next += 1;
    }
    parts
}

/// Returns each declaration of an object's field.
pub(crate) fn property<'a>(
    document: &'a Document,
    schema: &'a Value,
    name: &str,
) -> impl Iterator<Item = &'a Value> {
    parts(document, schema).into_iter().filter_map(move |part| part["properties"].get(name))
}

fn types(schema: &Value) -> Option<Value> {
    let declared = std::iter::once(&schema["type"]).chain(items(&schema["type"]));
    let declared: Vec<&str> = declared.filter_map(Value::as_str).collect();
    // An unquoted `null` in YAML is not the name of a type, but means it.
    let takes_null = schema["nullable"] == true || items(&schema["type"]).any(Value::is_null);
    let takes = |kind: &&str| declared.contains(kind) || (*kind == "null" && takes_null);
    match TYPES.into_iter().filter(takes).collect::<Vec<_>>()[..] {
        _ if declared.is_empty() || declared.iter().any(|kind| !TYPES.contains(kind)) => None,
        [one] => Some(one.into()),
        ref several => Some(several.into()),
    }
}

/// Returns the keywords that hold no schema, with those of version 3.0 in their later form.
fn plain_keywords(schema: &Value) -> Map<String, Value> {
    let mut out = Map::from_iter(types(schema).map(|types| ("type".into(), types)));
    for (keyword, value) in fields(schema) {
        let number = || value.as_str().map_or(Some(value.clone()), |text| text.parse().ok());
        let kept = match keyword.as_str() {
            "const" | "default" => Some(value.clone()),
            "pattern" => value.as_str().map(Into::into),
            "uniqueItems" => value.as_bool().map(Into::into),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                number().filter(Value::is_number)
            }
            "minLength" | "maxLength" | "minItems" | "maxItems" => number().filter(Value::is_u64),
            _ => None,
        };
        out.extend(kept.map(|value| (keyword.clone(), value)));
    }
    for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        if schema[exclusive] == true
            && let Some(value) = out.shift_remove(bound)
        {
            out.insert(exclusive.into(), value);
        }
    }
    if let Some(choices) = choices(schema) {
        out.insert("enum".into(), choices.into());
    }
    if let Some(about) = description(schema, schema["description"].as_str()) {
        out.insert("description".into(), about.into());
    }
    out
}

/// A string's format is only described. Servers often take more, such as a date for a `date-time`.
fn description(schema: &Value, about: Option<&str>) -> Option<String> {
    let format = schema["format"].as_str().filter(|_| schema["type"] == "string");
    let text = match format {
        Some(format) => format!("({format}) {}", about.unwrap_or_default()),
        None => about?.into(),
    };
    Some(format!("{:.DESCRIPTION_CHARS$}", text.trim()))
}

/// Files often leave the quotes off a string that looks like a number, which nothing could match.
fn choices(schema: &Value) -> Option<Vec<Value>> {
    let as_declared = |choice: &Value| match choice {
        Value::Number(_) | Value::Bool(_) if schema["type"] == "string" => {
            choice.to_string().into()
        }
        _ => choice.clone(),
    };
    let mut choices: Vec<Value> = items(&schema["enum"]).map(as_declared).collect();
    if choices.is_empty() {
        return None;
    }
    if schema["nullable"] == true && !choices.contains(&Value::Null) {
        choices.push(Value::Null);
    }
    Some(choices)
}
