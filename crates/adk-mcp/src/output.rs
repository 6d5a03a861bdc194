//! Turns a server's result into what the model reads.

use adk_core::{Image, ToolError, ToolOutput, internal::IMAGE_TYPES};
use base64::{Engine, engine::general_purpose::STANDARD};
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use crate::{redact::Secrets, reserved_key::restore};

pub(crate) fn convert(result: CallToolResult, secrets: &Secrets) -> Result<ToolOutput, ToolError> {
    let blocks = serde_json::to_value(result.content)?;
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in blocks.as_array().into_iter().flatten() {
        match image(block) {
            Some(image) => images.push(image),
            None => texts.push(text(block)),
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
    output.images = images;
    Ok(output)
}

fn image(block: &Value) -> Option<Image> {
    let (holder, field) = match block["type"].as_str()? {
        "image" => (block, "data"),
        "resource" => (&block["resource"], "blob"),
        _ => return None,
    };
    let (media_type, data) = (holder["mimeType"].as_str()?, holder[field].as_str()?);
    let data = data.replace(['\r', '\n'], "");
    let usable = IMAGE_TYPES.contains(&media_type) && !data.is_empty();
    (usable && STANDARD.decode(&data).is_ok()).then(|| Image::new(media_type, data))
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
