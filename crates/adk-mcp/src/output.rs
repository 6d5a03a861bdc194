//! Turns a server's result into what the model reads.

use adk_core::{
    File, Image, ToolError, ToolOutput,
    file::{Blob, safe_name},
    json::digest,
    model::IMAGE_TYPES,
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{failure, server::Server, wire};

/// The fields of a result that hold nothing for the model.
const ABOUT: [&str; 6] =
    ["content", "structuredContent", "isError", "is_error", "resultType", "_meta"];

const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub(crate) fn is_error(result: &Value) -> bool {
    [&result["isError"], &result["is_error"]].into_iter().any(|flag| flag == true || flag == "true")
}

pub(crate) fn convert(result: Value, tool: &str, server: &Server) -> Result<ToolOutput, ToolError> {
    let is_error = is_error(&result);
    let (blocks, structured) = parts(result).map_err(|why| failure::uncertain(server, why))?;
    let (mut texts, mut images, mut files) = (Vec::new(), Vec::new(), Vec::new());
    for block in &blocks {
        // An error carries no files.
        let Some((declared, bytes)) = binary(block).filter(|_| !is_error) else {
            texts.push(text(block));
            continue;
        };
        let is_picture = IMAGE_TYPES.contains(&declared);
        if is_picture {
            images.push(Image::new(declared, STANDARD.encode(&bytes)));
        }
        let name = file_name(block, tool, declared, &bytes, &files);
        match File::new(name, bytes).map(|file| file.with_media_type(declared)) {
            Ok(file) if is_picture => files.extend(file.is_media().then_some(file)),
            Ok(file) => {
                texts.push(format!("[file: {}]", file.name()));
                files.push(file);
            }
            Err(error) => texts.push(format!("[content that is left out: {error}]")),
        }
    }
    let content = merge(&texts, structured, &blocks);

    if is_error {
        // The official SDKs also report this when the handler has run and its result is invalid.
        return Err(ToolError::partial(match content.as_str() {
            Some("") => "the tool failed and gave no reason".into(),
            Some(text) => server.secrets.hide(text),
            None => server.secrets.hide(&content.to_string()),
        }));
    }
    let mut output = ToolOutput::new(content);
    (output.images, output.files) = (images, files);
    Ok(output)
}

/// Returns a result's blocks and its structured content. A result that has neither, but something
/// else, is its own structured content.
fn parts(result: Value) -> Result<(Vec<Value>, Value), &'static str> {
    const UNREADABLE: &str = "its answer has no content that can be read";
    let mut fields = match result {
        Value::Object(fields) => fields,
        Value::Null => return Err(UNREADABLE),
        other => return Ok((Vec::new(), other)),
    };
    if fields.get("resultType").is_some_and(|kind| kind == "task") {
        return Err("it made a task of the call, which is not supported");
    }
    let mut take = |key| fields.get_mut(key).map(Value::take).unwrap_or_default();
    let (content, mut structured) = (take("content"), take("structuredContent"));
    let blocks = match content {
        Value::Array(blocks) => blocks,
        one @ (Value::String(_) | Value::Object(_)) => vec![one],
        Value::Bool(_) | Value::Number(_) if structured.is_null() => return Err(UNREADABLE),
        _ => Vec::new(),
    };
    fields.retain(|key, _| !ABOUT.contains(&&**key));
    if blocks.is_empty() && structured.is_null() && !fields.is_empty() {
        structured = fields.into();
    }
    Ok((blocks, structured))
}

/// Returns the media type and the bytes of a block that has any.
fn binary(block: &Value) -> Option<(&str, Vec<u8>)> {
    let (holder, field) = match block["type"].as_str()? {
        "image" | "audio" => (block, "data"),
        "resource" => (&block["resource"], "blob"),
        _ => return None,
    };
    let data = holder[field].as_str()?;
    let url = data.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let (in_url, data) = url.unwrap_or(("", data));
    let bytes =
        STANDARD_NO_PAD.decode(data.replace(['\r', '\n'], "").trim_end_matches('=')).ok()?;
    let media_type = holder["mimeType"].as_str().or(holder["mime_type"].as_str());
    (!bytes.is_empty()).then(|| (media_type.unwrap_or(in_url), bytes))
}

/// A resource is named by its address. Anything else has no name, and goes by its tool and its
/// bytes, so that one screenshot is not taken for a new version of another.
fn file_name(block: &Value, tool: &str, media_type: &str, bytes: &[u8], others: &[File]) -> String {
    let own = block["resource"]["uri"].as_str().map(|uri| {
        let path = uri.split(['?', '#']).next().unwrap_or_default();
        safe_name(&percent_decode_str(path).decode_utf8_lossy(), media_type)
    });
    let mark = || Blob::of(bytes).digest()[..8].to_owned();
    match own {
        Some(name) if others.iter().all(|other| other.name() != name) => name,
        Some(name) => safe_name(&format!("{}-{name}", mark()), media_type),
        None => safe_name(&format!("{}-{}", tool.replace('.', "_"), mark()), media_type),
    }
}

/// Returns a block's text, or says what was left out.
fn text(block: &Value) -> String {
    let holder = block.get("resource").unwrap_or(block);
    let field = |name: &str| holder[name].as_str();
    let kind = block["type"].as_str().unwrap_or("text");
    let about = ["name", "uri", "mimeType", "description"].into_iter().filter_map(field);
    let about = about.collect::<Vec<_>>().join(", ");
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    match (kind, holder.get("text").filter(|text| !text.is_null())) {
        ("text", Some(text)) => plain(text),
        (_, Some(text)) => format!("[{kind}: {about}]\n{}", plain(text)),
        ("resource_link", _) => format!("[link: {about}]"),
        _ if kind == "resource" || field("data").or(field("blob")).is_some() => {
            format!("[{kind} that cannot be shown: {about}]")
        }
        ("text", None) if block.get("type").is_some() => String::new(),
        _ => plain(block),
    }
}

/// Servers usually say the same thing in both forms. The model gets it once, and loses nothing
/// when the two differ.
fn merge(texts: &[String], structured: Value, blocks: &[Value]) -> Value {
    let text = texts.join("\n");
    // A tool that returns something other than an object has it wrapped in a single field.
    let fields = structured.as_object().filter(|fields| fields.len() == 1);
    let wrapped = fields.and_then(|fields| fields.values().next());
    let is_blocks =
        |value: &Value| value.as_array().is_some_and(|all| !all.is_empty() && all == blocks);
    if structured.is_null() || wrapped.is_some_and(|value| *value == *text || is_blocks(value)) {
        return text.into();
    }
    let are_repeated = |texts: &[String]| {
        let repeats = |value| spells(&texts.join("\n"), value) || spells_items(texts, value);
        repeats(&structured) || wrapped.is_some_and(repeats)
    };
    if text.is_empty() || are_repeated(texts) {
        return structured;
    }
    if NOT_FINITE.iter().any(|word| text.contains(word)) && are_repeated(&with_nulls(texts)) {
        return text.into();
    }
    json!({"text": text, "structured": structured})
}

/// Python's SDK has `NaN` and the infinities only in the text, and `null` for them in the structure.
fn with_nulls(texts: &[String]) -> Vec<String> {
    fn replace(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(replace),
            Value::Object(fields) => fields.values_mut().for_each(replace),
            Value::String(word) if NOT_FINITE.contains(&word.as_str()) => *value = Value::Null,
            _ => {}
        }
    }
    let rewrite = |text: &String| {
        let Some(mut value) = wire::parse(text) else { return text.clone() };
        replace(&mut value);
        value.to_string()
    };
    texts.iter().filter(|text| !NOT_FINITE.contains(&text.as_str())).map(rewrite).collect()
}

fn spells(text: &str, value: &Value) -> bool {
    value == text || wire::parse(text).is_some_and(|read| digest("", &read) == digest("", value))
}

/// Python's SDK makes a block of each item of a list, and of the lists within it, except `None`.
fn spells_items(texts: &[String], list: &Value) -> bool {
    fn flatten<'a>(value: &'a Value, items: &mut Vec<&'a Value>) {
        match value {
            Value::Array(inner) => inner.iter().for_each(|item| flatten(item, items)),
            Value::Null => {}
            item => items.push(item),
        }
    }
    let mut items = Vec::new();
    flatten(list, &mut items);
    items.len() == texts.len() && texts.iter().zip(items).all(|(text, item)| spells(text, item))
}
