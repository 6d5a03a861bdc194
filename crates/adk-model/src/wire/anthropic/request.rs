//! Writes a Messages request.

use adk_core::{
    File, Image, Message, ModelRequest, Part, Role, ToolResult, ToolSpec, tool::wire_name,
};
use serde_json::{Map, Value, json};

use super::thinking::Thinking;
use crate::wire::{
    Concession, Concessions, Wire,
    body::{Body, encode, encode_all, fields, merge},
    opaque::Place,
    schema,
};

/// The protocol requires a limit on output, and every current model allows this one.
const DEFAULT_MAX_TOKENS: u64 = 8192;
const CACHE: &str = r#""cache_control":{"type":"ephemeral"}"#;

pub(super) fn body(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    let settings = &request.settings;
    let (mut all, thinking) = shape(wire, request, conceded);
    let room = DEFAULT_MAX_TOKENS.saturating_add(thinking.room(&wire.model));
    // A model that is thinking refuses sampling settings.
    let samples = !thinking.is_on() && !conceded.has(Concession::NoSampling);
    all.extend(fields(json!({
        "max_tokens": settings.max_output_tokens.unwrap_or(room),
        "temperature": settings.temperature.filter(|_| samples),
        "top_p": settings.top_p.filter(|_| samples),
        "stop_sequences": (!settings.stop.is_empty()).then_some(&settings.stop),
        "stream": true,
    })));
    merge(&mut all, &wire.extra);
    write(wire, request, conceded, all)
}

/// Returns the body that asks for the request's size. That endpoint refuses other settings.
pub(crate) fn prompt(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    let (mut all, _) = shape(wire, request, conceded);
    merge(&mut all, &wire.extra);
    let counted = ["model", "tool_choice", "thinking", "output_config", "chat_template_kwargs"];
    all.retain(|key, _| counted.contains(&key.as_str()));
    write(wire, request, conceded, all)
}

fn shape<'a>(
    wire: &Wire,
    request: &'a ModelRequest,
    conceded: Concessions,
) -> (Map<String, Value>, Thinking<'a>) {
    let choice = conceded.tool_choice(request, "any", "none");
    let mut thinking = Thinking::of(wire, request, conceded);
    match wire.extra.get("thinking") {
        Some(own) => thinking.field = own.clone(),
        // A call cannot be forced on a model that is asked to think.
        None if choice == Some("any") && thinking.is_on() => thinking.field = Value::Null,
        None => {}
    }
    let format = request.settings.response_schema.as_deref().map(
        |original| json!({"type": "json_schema", "schema": schema::strict(original, wire.host).0}),
    );
    let output = fields(json!({"effort": thinking.effort, "format": format}));
    let shape = fields(json!({
        "model": wire.model,
        "tool_choice": choice.map(|choice| json!({"type": choice})),
        "thinking": thinking.field,
        "output_config": (!output.is_empty()).then_some(output),
    }));
    (shape, thinking)
}

/// The cache has two marks: after the tools and instruction, which outlive a move of the window,
/// and after the last message, which the next step extends.
fn write(
    wire: &Wire,
    request: &ModelRequest,
    conceded: Concessions,
    fields: Map<String, Value>,
) -> Vec<u8> {
    let system = encode_all(text(&request.instruction));
    let mut body = Body::new(r#"{"messages":["#, 2 * request.messages.len() + request.tools.len());
    let mut speaker = None;
    for (message, blocks) in request.messages.iter().zip(wire.history(request, conceded, blocks)) {
        let is_model = message.role() == Role::Assistant;
        // Roles alternate, so results and the user's next words share a message.
        if !blocks.is_empty() && speaker != Some(is_model) {
            body.raw(if speaker.replace(is_model).is_some() { "]}," } else { "" });
            body.raw(if is_model { r#"{"role":"assistant","# } else { r#"{"role":"user","# });
            body.raw(r#""content":["#);
        }
        body.item(blocks);
    }
    if speaker == Some(false) {
        body.extend_item(CACHE);
    }
    body.raw(if speaker.is_some() { "]}" } else { "" });
    body.tools(wire, &request.tools, tool);
    if !system.is_empty() {
        body.raw(r#"],"system":["#);
        body.item(&system);
    }
    if !system.is_empty() || !request.tools.is_empty() {
        body.extend_item(CACHE);
    }
    body.raw("]");
    body.finish(fields)
}

fn tool(wire: &Wire, spec: &ToolSpec) -> Vec<u8> {
    encode(&json!({
        "name": wire_name(&spec.name),
        "description": spec.description,
        "input_schema": schema::advertised(&spec.schema, wire.host),
    }))
}

/// Reasoning goes back only inside the block that its signature covers.
fn blocks(wire: &Wire, message: &Message, place: &Place<'_>) -> Vec<u8> {
    let blocks = message.parts().iter().filter_map(|part| match part {
        Part::Text(words) => text(words),
        Part::Image(picture) if message.role() != Role::Assistant => Some(image(picture)),
        Part::File(file) if message.role() != Role::Assistant => Some(document(wire, file)),
        Part::Call(call) => {
            let input = adk_core::json::parse_json(call.replayed_arguments()).ok()?;
            let (id, name) = (call_id(&call.id, place), wire_name(&call.name));
            Some(json!({"type": "tool_use", "id": id, "name": name, "input": input}))
        }
        Part::Result(answer) => Some(result(wire, answer, place)),
        part => wire.own(part)?.get("part").cloned(),
    });
    let mut blocks: Vec<_> = blocks.collect();
    if message.role() != Role::Assistant && blocks.is_empty() {
        blocks.extend(text("(empty)"));
    }
    let thinks =
        |block: &Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    blocks.retain(|block| !(place.is_stale && thinks(block)));
    // A reply that was cut off while thinking is not a valid message.
    while blocks.pop_if(|block| thinks(block)).is_some() {}
    encode_all(blocks)
}

/// A block of blank text is refused.
fn text(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn image(image: &Image) -> Value {
    let source = json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
    json!({"type": "image", "source": source})
}

fn document(wire: &Wire, file: &File) -> Value {
    let whole = |file: &File, data: String| {
        let source = json!({"type": "base64", "media_type": file.media_type(), "data": data});
        json!({"type": "document", "source": source})
    };
    wire.file(file, whole, |note| json!({"type": "text", "text": note}))
}

fn result(wire: &Wire, result: &ToolResult, place: &Place<'_>) -> Value {
    let words = result.text();
    let documents = result.files.iter().map(|file| document(wire, file));
    let media: Vec<_> = result.images.iter().map(image).chain(documents).collect();
    let content = match media.as_slice() {
        [] if words.trim().is_empty() && result.is_error => "(empty)".into(),
        [] => words.into(),
        _ => Value::from_iter(text(&words).into_iter().chain(media)),
    };
    Value::Object(fields(json!({
        "type": "tool_result",
        "tool_use_id": call_id(&result.call, place),
        "content": content,
        "is_error": result.is_error.then_some(true),
    })))
}

/// An imported history can have ids such as `functions.add:0`, which Anthropic refuses.
fn call_id(id: &str, place: &Place<'_>) -> String {
    let spell = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' => c.to_string(),
        other => format!("-{:x}-", u32::from(other)),
    };
    place.pinned(id).unwrap_or(id).chars().map(spell).collect()
}
