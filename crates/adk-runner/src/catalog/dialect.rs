//! Rewrites a toolset's schema as JSON Schema 2020-12, where it is in an older dialect or has a
//! slip whose meaning is plain. Its author is not here to correct it.

use serde_json::{Map, Value, json};

type Node = Map<String, Value>;

const BOUNDS: [&str; 5] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const COUNTS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const FLAGS: [&str; 5] =
    ["additionalProperties", "uniqueItems", "deprecated", "readOnly", "writeOnly"];
const MAPS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const LISTS: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
const SINGLES: [&str; 8] =
    ["items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"];

/// Returns a schema that needs no change as it is.
pub(super) fn modernise(original: &Value) -> Value {
    let mut schema = original.clone();
    walk(&mut schema, &mut |node| {
        misplaced(node);
        values(node);
        bounds(node);
        tuples(node);
        required(node);
        types(node);
    });
    if schema != *original
        && let Some(root) = schema.as_object_mut()
    {
        root.shift_remove("$schema");
        // Arguments are an object, whatever else the schema would allow.
        if root
            .get("type")
            .and_then(Value::as_array)
            .is_some_and(|all| all.contains(&json!("object")))
        {
            root.insert("type".into(), "object".into());
        }
    }
    schema
}

/// Leaves out what cannot be checked here, such as a pattern in another syntax, a reference that leads
/// nowhere or the name of an unknown dialect. The tool still checks its own arguments.
pub(super) fn loosen(original: &Value) -> Value {
    let compiles = |keyword: &str, value: &Value| {
        jsonschema::options().offline().build(&json!({keyword: value})).is_ok()
    };
    let is_schema = |value: &Value| value.is_object() || value.is_boolean();
    let mut schema = original.clone();
    walk(&mut schema, &mut |node| {
        if let Some(Value::Object(patterns)) = node.get("patternProperties")
            && !patterns.keys().all(|pattern| compiles("pattern", &pattern.as_str().into()))
        {
            node.retain(|keyword, _| {
                !matches!(&**keyword, "patternProperties" | "additionalProperties")
            });
        }
        node.retain(|keyword, value| match (keyword.as_str(), value) {
            ("$schema" | "$id" | "id", _) => false,
            ("$ref", to) => {
                to.as_str().and_then(|to| original.pointer(to.strip_prefix('#')?)).is_some()
            }
            (keyword, Value::Object(named)) if MAPS.contains(&keyword) => {
                named.values_mut().filter(|it| !is_schema(it)).for_each(|it| *it = json!({}));
                true
            }
            // Nothing shows what such a tool takes, so it stays unusable.
            ("properties", _) => true,
            (keyword, Value::Array(listed)) if LISTS.contains(&keyword) => {
                listed.iter().all(is_schema)
            }
            (keyword, value) if SINGLES.contains(&keyword) => is_schema(value),
            (keyword, value) => compiles(keyword, value),
        });
    });
    schema
}

/// A brace that closes too late makes a field of `required`, and no field is declared by a list.
fn misplaced(node: &mut Node) {
    if let Some(Value::Object(fields)) = node.get_mut("properties")
        && fields.get("required").is_some_and(Value::is_array)
        && let Some(names) = fields.shift_remove("required")
    {
        node.entry("required").or_insert(names);
    }
}

/// Reads a keyword's value as the type that it must have, and drops one that says nothing.
fn values(node: &mut Node) {
    node.retain(|keyword, value| {
        let keyword = keyword.as_str();
        if let Some(text) = value.as_str()
            && [&BOUNDS[..], &COUNTS, &FLAGS].iter().any(|group| group.contains(&keyword))
            && let Ok(meant @ (Value::Number(_) | Value::Bool(_))) = text.to_lowercase().parse()
        {
            *value = meant;
        }
        let is_empty_list = value.as_array().is_some_and(Vec::is_empty);
        match keyword {
            "const" | "default" => true,
            _ if value.is_null() => false,
            // PHP writes an empty object as an empty list.
            _ if is_empty_list && (MAPS.contains(&keyword) || SINGLES.contains(&keyword)) => {
                *value = json!({});
                true
            }
            _ if is_empty_list => keyword != "enum" && !LISTS.contains(&keyword),
            "title" | "description" | "format" => value.is_string(),
            "examples" => value.is_array(),
            "deprecated" => value.is_boolean(),
            "$id" => value.as_str().is_some_and(|id| !id.trim_end_matches('#').contains('#')),
            _ if COUNTS.contains(&keyword) => value.as_f64().is_none_or(|count| count >= 0.0),
            _ => true,
        }
    });
    // A field may be declared by the name of its type alone.
    if let Some(items @ Value::String(_)) = node.get_mut("items") {
        *items = json!({"type": items.take()});
    }
    let branches = node.iter_mut().filter(|(keyword, _)| LISTS.contains(&keyword.as_str()));
    for branch in branches.filter_map(|(_, listed)| listed.as_array_mut()).flatten() {
        if branch.is_string() {
            *branch = json!({"type": branch.take()});
        }
    }
    for (_, field) in
        node.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        match field {
            Value::String(_) => *field = json!({"type": field.take()}),
            Value::Null => *field = json!({}),
            Value::Array(none) if none.is_empty() => *field = json!({}),
            _ => {}
        }
    }
}

/// Draft 4 and OpenAPI 3.0 mark a bound as exclusive with a flag beside it.
fn bounds(node: &mut Node) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(&Value::Bool(is_exclusive)) = node.get(flag) {
            node.shift_remove(flag);
            if is_exclusive && let Some(value) = node.shift_remove(bound) {
                node.insert(flag.into(), value);
            }
        }
    }
}

fn tuples(node: &mut Node) {
    if node.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = node.shift_remove(old) {
                node.insert(new.into(), value);
            }
        }
    }
}

/// Draft 3 has each field say whether it is required.
fn required(node: &mut Node) {
    let mut names = match node.get("required") {
        Some(Value::Array(names)) => names.clone(),
        Some(name @ Value::String(_)) if name != "true" && name != "false" => vec![name.clone()],
        _ => Vec::new(),
    };
    for (name, field) in node.get("properties").and_then(Value::as_object).into_iter().flatten() {
        if field["required"] == true || field["required"] == "true" {
            names.push(name.as_str().into());
        }
    }
    if !names.is_empty() {
        node.insert("required".into(), distinct(names).into());
    } else if node.get("required").is_some_and(|names| !names.is_array()) {
        node.shift_remove("required");
    }
}

/// Reads the type names of programming languages, and OpenAPI's `nullable`.
fn types(node: &mut Node) {
    let is_nullable = node.get("nullable").is_some_and(|flag| *flag == true);
    if is_nullable
        && let Some(Value::Array(choices)) = node.get_mut("enum")
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
    let Some(written) = node.get("type") else { return };
    let names = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
    let known: Option<Vec<_>> = names.iter().map(type_name).collect();
    let Some(mut known) = known.filter(|known| !known.is_empty()) else {
        node.shift_remove("type");
        return;
    };
    known.extend(is_nullable.then_some("null"));
    let mut known = distinct(known.into_iter().map(Value::from).collect());
    let meant =
        if known.len() == 1 && !written.is_array() { known.remove(0) } else { known.into() };
    node.insert("type".into(), meant);
    if is_nullable {
        node.shift_remove("nullable");
    }
}

fn type_name(written: &Value) -> Option<&'static str> {
    let name = if written.is_null() { "null".into() } else { written.as_str()?.to_lowercase() };
    Some(match name.as_str() {
        "string" | "str" | "text" => "string",
        "integer" | "int" | "int32" | "int64" | "long" => "integer",
        "number" | "float" | "double" | "decimal" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" | "tuple" => "array",
        "object" | "dict" | "map" => "object",
        "null" | "none" => "null",
        _ => return None,
    })
}

fn distinct(values: Vec<Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(value.clone())).collect()
}

/// Visits a schema and then those within it. A field that is named like a keyword is not one.
fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Node)) {
    let Some(node) = schema.as_object_mut() else { return };
    visit(node);
    for (keyword, value) in node {
        match value {
            Value::Object(named) if MAPS.contains(&&**keyword) => {
                named.values_mut().for_each(|schema| walk(schema, visit));
            }
            Value::Array(listed) if LISTS.contains(&&**keyword) => {
                listed.iter_mut().for_each(|schema| walk(schema, visit));
            }
            _ if SINGLES.contains(&&**keyword) => walk(value, visit),
            _ => {}
        }
    }
}
