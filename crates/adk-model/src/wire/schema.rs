//! Schemas as servers can take them. The gate still validates against the original.

use adk_core::tool::wire_name;
use serde_json::{Map, Value, json};

use super::Host;

/// llama-server spells a bound out as grammar rules, and refuses a grammar with too many.
const LARGEST_BOUND: u64 = 256;
/// It takes the ends of a 64-bit integer's range for missing bounds.
const LARGEST_NUMBER: f64 = 1e18;
/// The most references of one schema that are replaced by their targets.
const MOST_INLINED: usize = 256;

/// Returns a tool's schema as it is advertised. Changes only ever loosen it.
pub(super) fn advertised(schema: &Value, host: Host) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    if host == Host::Ollama {
        inline_references(&mut schema);
    }
    if let Some(root) = schema.as_object_mut() {
        if host != Host::Unknown {
            flatten(root);
        }
        root.entry("type").or_insert("object".into());
        if host == Host::OpenAi {
            root.entry("properties").or_insert(json!({}));
        }
    }
    walk(&mut schema, &mut give_items);
    for_grammar(schema, host)
}

/// OpenAI and Gemini refuse a list that says nothing about its items, also behind a gateway.
fn give_items(node: &mut Value) {
    let kind = &node["type"];
    let is_list =
        kind == "array" || kind.as_array().is_some_and(|all| all.contains(&json!("array")));
    if is_list && !node["items"].is_object() && !node["items"].is_array() {
        // A grammar prefers `items` to `prefixItems`, so a tuple's own must be allowed there.
        let own = node.get("prefixItems").map(|own| json!({"anyOf": own}));
        let is_closed = node["items"] == false
            || node["maxItems"] == json!(node["prefixItems"].as_array().map(Vec::len));
        node["items"] = own.filter(|_| is_closed).unwrap_or(json!({}));
    }
}

/// Returns the schema of a reply with its name, as OpenAI's two protocols take it.
pub(super) fn named(original: &Value, host: Host) -> Value {
    let name = wire_name(original["title"].as_str().unwrap_or("response"));
    let (schema, strict) = strict(original, host);
    json!({"name": name, "strict": strict, "schema": schema})
}

/// Returns the schema of a reply, closed as strict modes demand, and whether that was possible.
pub(super) fn strict(schema: &Value, host: Host) -> (Value, bool) {
    let mut closed = schema.clone();
    let mut possible = true;
    walk(&mut closed, &mut |node| {
        let Some(node) = node.as_object_mut() else { return };
        let open = node.get("additionalProperties").is_some_and(|more| *more != false);
        match node.get("properties").and_then(Value::as_object) {
            // Closing one branch of a combination would forbid the fields of the others.
            _ if node.contains_key("allOf") || node.contains_key("oneOf") => possible = false,
            Some(_) if open || node.contains_key("anyOf") => possible = false,
            Some(properties) => {
                node.insert("required".into(), properties.keys().cloned().collect());
                node.insert("additionalProperties".into(), false.into());
            }
            None => possible &= node.get("type").is_none_or(|kind| kind != "object"),
        }
    });
    (for_grammar(if possible { closed } else { schema.clone() }, host), possible)
}

/// Ollama drops a reference, and its model then sees a field without a type. A schema that refers
/// to itself has no end, so there is a limit, beyond which a reference allows anything.
fn inline_references(schema: &mut Value) {
    let whole = schema.clone();
    if let Some(root) = schema.as_object_mut() {
        root.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
    }
    let mut room = MOST_INLINED;
    inline(schema, &whole, &[], &mut room);
}

/// `within` has the references that are being replaced around `schema`.
fn inline(schema: &mut Value, whole: &Value, within: &[&str], room: &mut usize) {
    walk(schema, &mut |node| {
        let Some(node) = node.as_object_mut() else { return };
        let Some(Value::String(reference)) = node.shift_remove("$ref") else { return };
        let target = reference.strip_prefix('#').and_then(|pointer| whole.pointer(pointer));
        let Some(mut target) = target.filter(|_| *room > 0).cloned() else { return };
        if within.contains(&&*reference) {
            target = json!({"type": target.get("type").unwrap_or(&"object".into())});
        }
        *room -= 1;
        inline(&mut target, whole, &[within, &[&reference]].concat(), room);
        for (keyword, value) in target.as_object().into_iter().flatten() {
            node.entry(keyword).or_insert_with(|| value.clone());
        }
    });
}

/// OpenAI and Anthropic refuse a combination at the top, so its branches' fields become optional.
fn flatten(root: &mut Map<String, Value>) {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = root.shift_remove(keyword) else { continue };
        let whole = Value::Object(root.clone());
        let Value::Object(properties) = root.entry("properties").or_insert(json!({})) else {
            return;
        };
        for branch in &branches {
            let target =
                branch["$ref"].as_str().and_then(|to| whole.pointer(to.strip_prefix('#')?));
            for (name, field) in
                target.unwrap_or(branch)["properties"].as_object().into_iter().flatten()
            {
                let known = properties.entry(name).or_insert_with(|| field.clone());
                if known != field {
                    *known = json!({"anyOf": [known.take(), field]});
                }
            }
        }
    }
}

fn for_grammar(mut schema: Value, host: Host) -> Value {
    if host != Host::Unknown {
        return schema;
    }
    walk(&mut schema, &mut |node| {
        if node.is_boolean() {
            *node = json!({});
        }
        let Some(node) = node.as_object_mut() else { return };
        node.retain(|keyword, value| match keyword.as_str() {
            "minLength" | "maxLength" | "minItems" | "maxItems" => {
                value.as_u64().is_some_and(|bound| bound <= LARGEST_BOUND)
            }
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                value.as_f64().is_some_and(|bound| bound.abs() <= LARGEST_NUMBER)
            }
            "$ref" => value.as_str().is_some_and(|target| target.starts_with("#/")),
            "pattern" => value.as_str().is_some_and(is_plain_pattern),
            _ => true,
        });
    });
    schema
}

/// llama-server reads only anchored patterns of literals, classes, groups and small repeats. It
/// refuses most others, and never returns from one with a stray bracket.
fn is_plain_pattern(pattern: &str) -> bool {
    let inner = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
    let Some(mut rest) = inner.filter(|inner| !inner.is_empty()) else { return false };
    let small = |bound: &str| bound.parse().is_ok_and(|bound: u64| bound <= LARGEST_BOUND);
    let (mut depth, mut repeatable) = (0u32, false);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        let mut until = |close| {
            let (inside, after) = rest.split_once(close)?;
            rest = after;
            Some(inside)
        };
        let plain = match next {
            '[' => until(']').is_some_and(|set| !matches!(set, "" | "^") && !set.contains('\\')),
            '{' => until('}').is_some_and(|bounds| {
                repeatable && bounds.strip_suffix(',').unwrap_or(bounds).splitn(2, ',').all(small)
            }),
            '\\' => until('.') == Some(""),
            '*' | '+' | '?' => repeatable,
            '(' | ')' => depth
                .checked_add_signed(if next == '(' { 1 } else { -1 })
                .inspect(|new| depth = *new)
                .is_some(),
            other => !matches!(other, ']' | '}' | '^' | '$' | '"') && !other.is_control(),
        };
        if !plain {
            return false;
        }
        repeatable = !matches!(next, '{' | '*' | '+' | '?' | '(' | '|');
    }
    depth == 0
}

/// Visits every schema within `schema`. A property that is named like a keyword is not one, and
/// nor is anything inside a default or an enumeration.
fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    visit(schema);
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => named.values_mut().for_each(|schema| walk(schema, visit)),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| walk(schema, visit));
            }
            ("items", schema) => walk(schema, visit),
            (
                "additionalProperties" | "propertyNames" | "contains" | "then" | "else",
                schema @ Value::Object(_),
            ) => walk(schema, visit),
            _ => {}
        }
    }
}
