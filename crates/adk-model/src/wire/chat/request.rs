//! Writes a chat request.

use adk_core::{
    File, Image, Message, ModelError, ModelRequest, Part, Role, ToolSpec, tool::wire_name,
};
use serde_json::{Map, Value, json};

use super::events::is_claudes;
use crate::wire::{
    Concession, Concessions, Host, Wire,
    body::{Body, data_url, encode, encode_all, fields, merge},
    files,
    opaque::{Place, restore},
    schema,
};

pub(super) fn body(
    wire: &Wire,
    request: &ModelRequest,
    conceded: Concessions,
    own: &Map<String, Value>,
) -> Vec<u8> {
    let settings = &request.settings;
    // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer one.
    let newer = conceded.has(Concession::NewerLimitName)
        || wire.extra.contains_key("max_completion_tokens");
    let max_tokens = if newer { "max_completion_tokens" } else { "max_tokens" };
    let seed = if wire.host == Host::Mistral { "random_seed" } else { "seed" };
    let samples = !conceded.has(Concession::NoSampling);
    let asks_usage = !conceded.has(Concession::NoStreamOptions);
    let mut all = shape(wire, request, conceded);
    all.extend(fields(json!({
        "temperature": settings.temperature.filter(|_| samples),
        "top_p": settings.top_p.filter(|_| samples),
        "stop": (!settings.stop.is_empty()).then_some(&settings.stop),
        seed: settings.seed,
        max_tokens: settings.max_output_tokens,
        "input_token_limit": request.input_token_limit,
        "stream": true,
        "stream_options": asks_usage.then(|| json!({"include_usage": true})),
        "cache_control": cache_mark(wire),
    })));
    merge(&mut all, &wire.extra);
    merge(&mut all, own);
    write(wire, request, conceded, all)
}

/// Returns the body that asks for the request's size.
pub(crate) fn prompt(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    let mut all = shape(wire, request, conceded);
    merge(&mut all, &wire.extra);
    write(wire, request, conceded, all)
}

/// Claude caches only what is marked. On the request itself, the mark stands for its last message.
fn cache_mark(wire: &Wire) -> Option<Value> {
    let is_claude = wire.host == Host::OpenRouter && wire.model.contains("claude");
    is_claude.then(|| json!({"type": "ephemeral"}))
}

/// Returns the request for one label, and the fields that hold the server to the labels.
pub(crate) fn choice(
    wire: &Wire,
    mut request: ModelRequest,
    labels: &[&str],
) -> Result<(ModelRequest, Map<String, Value>), ModelError> {
    if !wire.protocol.has_extensions() || wire.host != Host::Unknown {
        return Err(ModelError::Unsupported("choosing a label".into()));
    }
    if labels.is_empty() || labels.iter().any(|label| label.trim().is_empty()) {
        return Err(ModelError::Config("a choice needs labels, and none may be blank".into()));
    }
    request.tools = Default::default();
    request.settings = Default::default();
    request.settings.temperature = Some(0.0);
    request.settings.max_output_tokens = Some(1);
    let literals: Vec<_> = labels.iter().map(|label| json!(label).to_string()).collect();
    // llama-server and vLLM each ignore the other's field.
    let constraint = json!({
        "grammar": format!("root ::= {}", literals.join(" | ")),
        "structured_outputs": {"choice": labels},
        "chat_template_kwargs": {"enable_thinking": false},
    });
    Ok((request, fields(constraint)))
}

/// Returns the fields, other than messages and tools, that can change the prompt.
fn shape(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Map<String, Value> {
    let schema = request.settings.response_schema.as_deref();
    let format = schema.map(
        |schema| json!({"type": "json_schema", "json_schema": schema::named(schema, wire.host)}),
    );
    let effort = request.settings.reasoning_effort.as_deref();
    // DeepSeek has a switch for thinking, and llama-server leaves the effort to the template.
    let is_switched_off = wire.host == Host::DeepSeek && effort == Some("none");
    let arguments = match effort.filter(|_| !conceded.has(Concession::NoTemplateArguments)) {
        Some("none") => json!({"enable_thinking": false}),
        Some(effort) => json!({"reasoning_effort": effort}),
        None => Value::Null,
    };
    fields(json!({
        "model": (!wire.model.is_empty()).then_some(&wire.model),
        "tool_choice": conceded.tool_choice(request, "required", "none"),
        "response_format": format,
        "reasoning_effort": effort.filter(|_| !is_switched_off),
        "thinking": is_switched_off.then(|| json!({"type": "disabled"})),
        "chat_template_kwargs": arguments,
    }))
}

fn write(
    wire: &Wire,
    request: &ModelRequest,
    conceded: Concessions,
    fields: Map<String, Value>,
) -> Vec<u8> {
    let system = match (&*request.instruction, cache_mark(wire)) {
        ("", _) => Vec::new(),
        (text, None) => encode(&json!({"role": "system", "content": text})),
        // This mark outlives a move of the window.
        (text, Some(mark)) => {
            let block = json!({"type": "text", "text": text, "cache_control": mark});
            encode(&json!({"role": "system", "content": [block]}))
        }
    };
    let mut body = Body::new(r#"{"messages":["#, request.messages.len() + request.tools.len());
    body.item(&system);
    let mut previous = None;
    for (message, bytes) in request.messages.iter().zip(wire.history(request, conceded, message)) {
        body.item(bridge(conceded, previous.replace(message.role()), message.role()));
        body.item(bytes);
    }
    body.tools(wire, &request.tools, tool);
    body.raw("]");
    body.finish(fields)
}

fn bridge(conceded: Concessions, previous: Option<Role>, next: Role) -> &'static [u8] {
    match conceded.missing_role(previous, next) {
        Some(Role::Assistant) => br#"{"role":"assistant","content":"[No reply was given.]"}"#,
        Some(_) => br#"{"role":"user","content":"[Go on.]"}"#,
        None => b"",
    }
}

fn tool(wire: &Wire, spec: &ToolSpec) -> Vec<u8> {
    let function = json!({
        "name": wire_name(&spec.name),
        "description": spec.description,
        "parameters": schema::advertised(&spec.schema, wire.host),
    });
    encode(&json!({"type": "function", "function": function}))
}

fn message(wire: &Wire, message: &Message, place: &Place<'_>) -> Vec<u8> {
    match message.role() {
        Role::User => encode(&user(wire, message)),
        Role::Assistant => encode(&assistant(wire, message, place)),
        Role::Tool => results(wire, message, place),
    }
}

fn user(wire: &Wire, message: &Message) -> Value {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(words(text)),
        Part::Image(picture) => Some(image(picture)),
        Part::File(attached) => Some(wire.file(attached, file, words)),
        _ => None,
    });
    let mut parts: Vec<_> = parts.collect();
    let content = match parts.as_mut_slice() {
        [] => "".into(),
        [only] if only["type"] == "text" => only["text"].take(),
        _ => parts.into(),
    };
    json!({"role": "user", "content": content})
}

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Returns the protocol's name for a type of sound, if it has one.
pub(super) fn sound_format(media_type: &str) -> Option<&'static str> {
    match media_type {
        "audio/wav" | "audio/x-wav" | "audio/wave" => Some("wav"),
        "audio/mpeg" | "audio/mp3" => Some("mp3"),
        _ => None,
    }
}

fn file(file: &File, data: String) -> Value {
    match sound_format(file.media_type()) {
        Some(format) => {
            json!({"type": "input_audio", "input_audio": {"data": data, "format": format}})
        }
        None => {
            let data = files::data_url(file, &data);
            json!({"type": "file", "file": {"filename": file.name(), "file_data": data}})
        }
    }
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": data_url(image)}})
}

fn assistant(wire: &Wire, message: &Message, place: &Place<'_>) -> Value {
    let (mut calls, mut reasoning, mut kept) = (Vec::new(), String::new(), &Value::Null);
    for (part, note) in wire.annotated(message) {
        match part {
            Part::Reasoning(text) => reasoning.push_str(text),
            Part::Call(call) => {
                let id = place.pinned(&call.id).unwrap_or(&call.id);
                let (name, arguments) = (wire_name(&call.name), call.replayed_arguments());
                let function = json!({"name": name, "arguments": arguments});
                let call = json!({"type": "function", "id": id, "function": function});
                calls.push(restore(call, &note["call"]));
            }
            part => kept = wire.own(part).and_then(|data| data.get("message")).unwrap_or(kept),
        }
    }
    let mut has_reasoning =
        !reasoning.is_empty() || place.conceded.has(Concession::AlwaysPastReasoning);
    has_reasoning &= !place.conceded.has(Concession::NoPastReasoning);
    if place.is_stale && (wire.model.contains("claude") || kept.as_object().is_some_and(is_claudes))
    {
        (kept, has_reasoning) = (&Value::Null, false);
    }
    let reasoning_field = if wire.host == Host::Ollama { "reasoning" } else { "reasoning_content" };
    // Many templates and some servers fail on a message without content, even one that has calls.
    let own = fields(json!({
        "role": "assistant",
        "content": message.text(),
        "tool_calls": (!calls.is_empty()).then_some(calls),
        reasoning_field: has_reasoning.then_some(reasoning),
    }));
    restore(own.into(), kept)
}

/// A tool's message can hold only text, so pictures and files follow all the results, as the user's.
fn results(wire: &Wire, message: &Message, place: &Place<'_>) -> Vec<u8> {
    let (mut messages, mut pictures) = (Vec::new(), Vec::new());
    for result in message.results() {
        let id = place.pinned(&result.call).unwrap_or(&result.call);
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": result.text()}));
        if !result.images.is_empty() {
            let label = format!("Images returned by {} (call {id}):", wire_name(&result.name));
            pictures.push(words(&label));
            pictures.extend(result.images.iter().map(image));
        }
        if !result.files.is_empty() {
            pictures.push(words(&format!(
                "Files returned by {} (call {id}):",
                wire_name(&result.name)
            )));
            pictures.extend(result.files.iter().map(|returned| wire.file(returned, file, words)));
        }
    }
    let results = encode_all(messages);
    if pictures.is_empty() {
        return results;
    }
    let bridge = bridge(place.conceded, Some(Role::Tool), Role::User);
    let pictures = encode(&json!({"role": "user", "content": pictures}));
    let pieces: Vec<&[u8]> =
        [&results, bridge, &pictures].into_iter().filter(|piece| !piece.is_empty()).collect();
    pieces.join(&b',')
}
