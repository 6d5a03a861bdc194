//! What a search tells of a tool.

use std::{collections::VecDeque, fmt::Write};

use adk_core::ToolSpec;
use adk_internal::Signature;
use serde_json::Value;

use crate::text::excerpt;

const MAX_FIELDS: usize = 40;
/// Later fields are only named, so that five hits fit a small context.
const MAX_DESCRIBED_FIELDS: usize = 8;
const DESCRIPTION_CHARS: usize = 300;
const FIELD_CHARS: usize = 100;
/// How many schemas are looked at for one field. References may go round in a circle.
const MAX_PARTS: usize = 32;

pub(super) fn in_full(tool: &ToolSpec) -> String {
    format!(
        "{}\n{}\nSchema: {}",
        Signature::of_tool(&tool.name, &tool.description, &tool.schema),
        tool.description,
        tool.schema
    )
}

/// Returns the signature, and a line for each field that it does not explain, outermost first.
pub(super) fn briefly(tool: &ToolSpec) -> String {
    let signature = Signature::of_tool(&tool.name, &tool.description, &tool.schema).to_string();
    let mut text = signature.clone();
    let rest = tool.description.trim().split_once('\n').map_or("", |(_, rest)| rest);
    if !rest.trim().is_empty() {
        let _ = write!(text, "\n  {}", one_line(rest, DESCRIPTION_CHARS));
    }

    let root = &tool.schema;
    let mut fields = VecDeque::from(fields_of(root, root, ""));
    let mut entered: Vec<&Value> = Vec::new();
    for number in 0..MAX_FIELDS {
        let Some(Field { path, schemas, is_required }) = fields.pop_front() else { break };
        let Some(&schema) = schemas.first() else { continue };
        let parts: Vec<_> = schemas.iter().flat_map(|schema| parts_of(root, schema)).collect();
        let kind = kind(root, &parts);
        let about = parts.iter().find_map(|part| part["description"].as_str());
        let about = about.filter(|_| is_required || number < MAX_DESCRIBED_FIELDS);
        if about.is_some() || !signature.contains(&format!("{path}: {kind}")) {
            let _ =
                write!(text, "\n  {path}: {kind}{}", if is_required { ", required" } else { "" });
            text.extend(about.map(|about| format!(". {}", one_line(about, FIELD_CHARS))));
        }
        if !entered.iter().any(|earlier| std::ptr::eq(*earlier, schema)) {
            entered.push(schema);
            fields.extend(fields_of(root, schema, &format!("{path}.")));
            for items in parts.iter().filter_map(|part| part.get("items")) {
                fields.extend(fields_of(root, items, &format!("{path}[].")));
            }
        }
    }
    if !fields.is_empty() {
        text.push_str("\n  It has more fields. Search for its name to see them.");
    }
    text
}

struct Field<'a> {
    path: String,
    /// One for each form of its object that has it.
    schemas: Vec<&'a Value>,
    is_required: bool,
}

/// Returns the fields of an object, the required ones first.
fn fields_of<'a>(root: &'a Value, schema: &'a Value, prefix: &str) -> Vec<Field<'a>> {
    let parts = parts_of(root, schema);
    let objects: Vec<_> = parts.iter().filter(|part| part["properties"].is_object()).collect();
    // Of several forms, only one is needed, and with it only its own fields.
    let has_forms = objects.len() > 1
        && parts.iter().any(|part| part.get("anyOf").or(part.get("oneOf")).is_some());
    let required = |name: &str| {
        let requires = |part: &Value| listed(&part["required"]).any(|field| field == name);
        match has_forms {
            true => objects.iter().all(|part| requires(part)),
            false => parts.iter().any(|part| requires(part)),
        }
    };
    let mut fields: Vec<Field<'a>> = Vec::new();
    let named = objects.iter().filter_map(|part| part["properties"].as_object()).flatten();
    for (name, schema) in named {
        let path = format!("{prefix}{name}");
        match fields.iter_mut().find(|field| field.path == path) {
            Some(field) => field.schemas.push(schema),
            None => fields.push(Field { path, schemas: vec![schema], is_required: required(name) }),
        }
    }
    fields.sort_by_key(|field| !field.is_required);
    fields
}

/// Returns a schema with all that it refers to or combines.
fn parts_of<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let (mut parts, mut next) = (vec![schema], 0);
    while let Some(&part) = parts.get(next).filter(|_| next < MAX_PARTS) {
        parts.extend(part["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?)));
        parts.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| listed(&part[keyword])));
        next += 1;
    }
    parts
}

/// Words a type as Python does.
fn kind(root: &Value, parts: &[&Value]) -> String {
    let mut kinds: Vec<String> = Vec::new();
    for part in parts {
        let items = part.get("items").map(|items| parts_of(root, items));
        let item = items.and_then(|items| items.into_iter().find_map(Signature::annotation));
        let kind = match (Signature::annotation(part), item, part.get("const")) {
            (_, _, Some(only)) => format!("Literal[{only}]"),
            (Some(list), Some(item), _) if list == "list" => format!("list[{item}]"),
            (Some(kind), ..) => kind,
            (None, ..) => continue,
        };
        let format = part["format"].as_str().filter(|_| part["type"] == "string");
        let kind = format.map_or(kind.clone(), |format| format!("{kind} ({format})"));
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    if kinds.is_empty() { "Any".into() } else { one_line(&kinds.join(" | "), DESCRIPTION_CHARS) }
}

fn listed(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn one_line(text: &str, chars: usize) -> String {
    excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), chars).into()
}
