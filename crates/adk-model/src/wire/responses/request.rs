//! Writes a Responses request.

use adk_core::{
    File, Image, Message, ModelRequest, Part, Role, ToolResult, ToolSpec, tool::wire_name,
};
use serde_json::{Map, Value, json};

use crate::wire::{
    Concession, Concessions, Host, Wire,
    body::{Body, data_url, encode, encode_all, fields, merge},
    files,
    opaque::{Place, restore},
    schema,
};

/// OpenAI refuses a lower limit on output.
const FEWEST_OUTPUT_TOKENS: u64 = 16;

/// The protocol has no seed and no stop texts.
pub(super) fn body(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    let settings = &request.settings;
    let samples = !conceded.has(Concession::NoSampling);
    let encrypts = !conceded.has(Concession::NoEncryptedReasoning);
    let fewest = if wire.host == Host::OpenAi { FEWEST_OUTPUT_TOKENS } else { 0 };
    let mut all = shape(wire, request, conceded);
    all.extend(fields(json!({
        "temperature": settings.temperature.filter(|_| samples),
        "top_p": settings.top_p.filter(|_| samples),
        "max_output_tokens": settings.max_output_tokens.map(|tokens| tokens.max(fewest)),
        "include": encrypts.then_some(["reasoning.encrypted_content"]),
        "store": false,
        "stream": true,
    })));
    merge(&mut all, &wire.extra);
    write(wire, request, conceded, all)
}

/// Returns the body that asks for the request's size. That endpoint refuses other settings.
pub(crate) fn prompt(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    let mut all = shape(wire, request, conceded);
    merge(&mut all, &wire.extra);
    let counted = ["model", "instructions", "tool_choice", "text", "reasoning"];
    all.retain(|key, _| counted.contains(&key.as_str()) || key == "chat_template_kwargs");
    write(wire, request, conceded, all)
}

fn shape(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Map<String, Value> {
    let settings = &request.settings;
    let format = settings
        .response_schema
        .as_deref()
        .map(|schema| restore(json!({"type": "json_schema"}), &schema::named(schema, wire.host)));
    fields(json!({
        "model": (!wire.model.is_empty()).then_some(&wire.model),
        "instructions": (!request.instruction.is_empty()).then_some(&request.instruction),
        "tool_choice": conceded.tool_choice(request, "required", "none"),
        "text": format.map(|format| json!({"format": format})),
        "reasoning": settings.reasoning_effort.as_ref().map(|effort| json!({"effort": effort})),
    }))
}

fn write(
    wire: &Wire,
    request: &ModelRequest,
    conceded: Concessions,
    fields: Map<String, Value>,
) -> Vec<u8> {
    let mut body = Body::new(r#"{"input":["#, request.messages.len() + request.tools.len());
    let mut previous = None;
    for (message, bytes) in request.messages.iter().zip(wire.history(request, conceded, items)) {
        body.item(match conceded.missing_role(previous.replace(message.role()), message.role()) {
            Some(Role::Assistant) => {
                br#"{"type":"message","role":"assistant","content":"[No reply was given.]"}"#
            }
            Some(_) => br#"{"type":"message","role":"user","content":"[Go on.]"}"#,
            None => b"",
        });
        body.item(bytes);
    }
    body.tools(wire, &request.tools, tool);
    body.raw("]");
    body.finish(fields)
}

/// Here a tool is strict unless it says otherwise, and the model must then fill every optional
/// field.
fn tool(wire: &Wire, spec: &ToolSpec) -> Vec<u8> {
    encode(&json!({
        "type": "function",
        "name": wire_name(&spec.name),
        "description": spec.description,
        "parameters": schema::advertised(&spec.schema, wire.host),
        "strict": false,
    }))
}

fn items(wire: &Wire, message: &Message, place: &Place<'_>) -> Vec<u8> {
    match message.role() {
        Role::User => encode(&user(wire, message)),
        Role::Assistant => encode_all(assistant(wire, message, place)),
        Role::Tool => encode_all(message.results().map(|answer| result(wire, answer, place))),
    }
}

fn user(wire: &Wire, message: &Message) -> Value {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(words) => Some(text(words)),
        Part::Image(picture) => Some(image(picture)),
        Part::File(attached) => Some(wire.file(attached, file, text)),
        _ => None,
    });
    let mut content: Vec<_> = parts.collect();
    if content.is_empty() {
        content.push(text(""));
    }
    json!({"type": "message", "role": "user", "content": content})
}

fn assistant(wire: &Wire, message: &Message, place: &Place<'_>) -> Vec<Value> {
    let items = wire.annotated(message).filter_map(|(part, note)| match part {
        Part::Text(text) => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            let item = json!({"type": "message", "role": "assistant", "content": content});
            Some(restore(item, &note["text"]))
        }
        Part::Call(call) => {
            let item = json!({
                "type": "function_call",
                "call_id": place.pinned(&call.id).unwrap_or(&call.id),
                "name": wire_name(&call.name),
                "arguments": call.replayed_arguments(),
            });
            Some(restore(item, &note["call"]))
        }
        part => wire.own(part)?.get("part").cloned(),
    });
    let mut items: Vec<_> = items.collect();
    // Reasoning is refused without the item that it led to.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    items
}

fn result(wire: &Wire, result: &ToolResult, place: &Place<'_>) -> Value {
    let files = result.files.iter().map(|returned| wire.file(returned, file, text));
    let media: Vec<_> = result.images.iter().map(image).chain(files).collect();
    let output = match media.as_slice() {
        [] => result.text().into(),
        _ => Value::from_iter([text(&result.text())].into_iter().chain(media)),
    };
    let id = place.pinned(&result.call).unwrap_or(&result.call);
    json!({"type": "function_call_output", "call_id": id, "output": output})
}

fn text(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn file(file: &File, data: String) -> Value {
    json!({"type": "input_file", "filename": file.name(), "file_data": files::data_url(file, &data)})
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
}
