//! Turns a server's result into what the model reads.

use adk_core::{
    File, Image, ToolError, ToolOutput,
    file::{Blob, safe_name},
    internal::IMAGE_TYPES,
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use percent_encoding::percent_decode_str;
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use crate::{redact::Secrets, reserved_key::restore};

pub(crate) fn convert(
    result: CallToolResult,
    tool: &str,
    secrets: &Secrets,
) -> Result<ToolOutput, ToolError> {
    let blocks = serde_json::to_value(result.content)?;
    let (mut texts, mut images, mut files) = (Vec::new(), Vec::new(), Vec::new());
    for block in blocks.as_array().into_iter().flatten() {
        // An error carries no files.
        let Some((declared, bytes)) = binary(block).filter(|_| result.is_error != Some(true))
        else {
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
    let content = restore(merge(texts.join("\n"), result.structured_content, &blocks));

    if result.is_error == Some(true) {
        // The official SDKs also report this when the handler has run and its result is invalid.
        return Err(ToolError::partial(match content.as_str() {
            Some("") => "the tool failed and gave no reason".into(),
            Some(text) => secrets.hide(text),
            None => secrets.hide(&content.to_string()),
        }));
    }
    let mut output = ToolOutput::new(content);
    (output.images, output.files) = (images, files);
    Ok(output)
}

/// Returns the media type and the bytes of a block that has any.
fn binary(block: &Value) -> Option<(&str, Vec<u8>)> {
    let (holder, field) = match block["type"].as_str()? {
        "image" | "audio" => (block, "data"),
        "resource" => (&block["resource"], "blob"),
        _ => return None,
    };
    let bytes = STANDARD_NO_PAD
        .decode(holder[field].as_str()?.replace(['\r', '\n'], "").trim_end_matches('='))
        .ok()?;
    (!bytes.is_empty()).then(|| (holder["mimeType"].as_str().unwrap_or_default(), bytes))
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
    let kind = block["type"].as_str().unwrap_or("content");
    let about = ["name", "uri", "mimeType", "description"].into_iter().filter_map(field);
    let about = about.collect::<Vec<_>>().join(", ");
    match (kind, field("text")) {
        ("text", Some(text)) => text.into(),
        (_, Some(text)) => format!("[{kind}: {about}]\n{text}"),
        ("resource_link", _) => format!("[link: {about}]"),
        _ => format!("[{kind} that cannot be shown: {about}]"),
    }
}

/// Servers usually say the same thing in both forms. The model gets it once, and loses nothing
/// when the two differ.
fn merge(text: String, structured: Option<Value>, blocks: &Value) -> Value {
    let Some(structured) = structured.filter(|value| !value.is_null()) else { return text.into() };
    // A tool that returns something other than an object has it wrapped in a single field.
    let fields = structured.as_object().filter(|fields| fields.len() == 1);
    let wrapped = fields.and_then(|fields| fields.values().next());
    if wrapped.is_some_and(|value| *value == *text || value == blocks) {
        return text.into();
    }
    let parsed = serde_json::from_str::<Value>(&text);
    if text.is_empty() || parsed.is_ok_and(|text| text == structured || Some(&text) == wrapped) {
        return structured;
    }
    json!({"text": text, "structured": structured})
}
