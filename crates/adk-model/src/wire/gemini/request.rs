//! Writes a Gemini request.

use adk_core::{
    File, Image, Message, ModelRequest, Part, Role, ToolResult, ToolSpec, tool::wire_name,
};
use serde_json::{Map, Value, json};

use crate::wire::{
    Concessions, Host, Wire,
    body::{Body, encode, fields, merge},
    opaque::{Place, restore},
    schema,
};

/// What Google says to put on a call that Gemini did not make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

/// Tells whether the model is Gemini 3 or later, which refuses a call without a signature, and
/// takes a result's pictures inside it.
fn is_recent(model: &str) -> bool {
    !["gemini-1.", "gemini-2.", "gemma"].iter().any(|older| model.starts_with(older))
}

pub(super) fn body(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    write(wire, request, conceded, settings(wire, request, conceded))
}

/// Returns the body that asks for the request's size.
pub(crate) fn prompt(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Vec<u8> {
    let mut all = settings(wire, request, conceded);
    all.insert("model".into(), format!("models/{}", wire.model).into());
    [br#"{"generateContentRequest":"#, &*write(wire, request, conceded, all), b"}"].concat()
}

fn settings(wire: &Wire, request: &ModelRequest, conceded: Concessions) -> Map<String, Value> {
    let settings = &request.settings;
    let generation = fields(json!({
        "temperature": settings.temperature,
        "topP": settings.top_p,
        "maxOutputTokens": settings.max_output_tokens,
        "stopSequences": (!settings.stop.is_empty()).then_some(&settings.stop),
        "seed": settings.seed,
        "responseMimeType": settings.response_schema.as_ref().map(|_| "application/json"),
        "responseJsonSchema": settings.response_schema,
        "thinkingConfig": settings.reasoning_effort.as_deref().map(|effort| thinking(wire, effort)),
    }));
    let mode = conceded.tool_choice(request, "ANY", "NONE");
    let instruction = Some(&*request.instruction).filter(|text| !text.is_empty());
    let mut all = fields(json!({
        "systemInstruction": instruction.map(|text| json!({"parts": [{"text": text}]})),
        "toolConfig": mode.map(|mode| json!({"functionCallingConfig": {"mode": mode}})),
        "generationConfig": (!generation.is_empty()).then_some(generation),
    }));
    merge(&mut all, &wire.extra);
    all
}

/// Gemini 3 takes a level, and older models take a budget of tokens.
fn thinking(wire: &Wire, effort: &str) -> Value {
    let budget = match (effort, effort.parse::<i64>()) {
        (_, Ok(tokens)) => tokens,
        ("none", _) => 0,
        _ if is_recent(&wire.model) => {
            return json!({"thinkingLevel": effort, "includeThoughts": true});
        }
        ("minimal" | "low", _) => 1024,
        ("medium", _) => 8192,
        _ => 24_576,
    };
    json!({"thinkingBudget": budget, "includeThoughts": budget != 0})
}

fn write(
    wire: &Wire,
    request: &ModelRequest,
    conceded: Concessions,
    fields: Map<String, Value>,
) -> Vec<u8> {
    let mut body = Body::new(r#"{"contents":["#, request.messages.len() + request.tools.len());
    wire.history(request, conceded, content).for_each(|content| body.item(content));
    if !request.tools.is_empty() {
        body.raw(r#"],"tools":[{"functionDeclarations":["#);
        request.tools.iter().for_each(|spec| body.item(spec.encoded(wire.format, tool)));
        body.raw("]}");
    }
    body.raw("]");
    body.finish(fields)
}

/// `parameters` takes only a subset of OpenAPI, whereas this field takes JSON Schema.
fn tool(spec: &ToolSpec) -> Vec<u8> {
    encode(&json!({
        "name": wire_name(&spec.name),
        "description": spec.description,
        "parametersJsonSchema": schema::advertised(&spec.schema, Host::Hosted),
    }))
}

fn content(wire: &Wire, message: &Message, place: &Place<'_>) -> Vec<u8> {
    let is_recent = is_recent(&wire.model);
    let mut needs_signature = is_recent;
    let parts = wire.annotated(message).filter_map(|(part, note)| match part {
        Part::Text(text) if !text.is_empty() => Some(restore(json!({"text": text}), &note["text"])),
        Part::Image(picture) => Some(image(picture)),
        Part::File(attached) => Some(file(wire, attached)),
        Part::Call(call) => {
            let args = adk_core::json::parse_json(call.replayed_arguments()).ok()?;
            let id = place.pinned(&call.id);
            let call = json!({"id": id, "name": wire_name(&call.name), "args": args});
            // Of parallel calls, only the first is signed.
            let stand_in = std::mem::take(&mut needs_signature).then_some(FOREIGN_SIGNATURE);
            let part = fields(json!({"functionCall": fields(call), "thoughtSignature": stand_in}));
            Some(restore(part.into(), &note["call"]))
        }
        Part::Result(answer) => Some(result(answer, place, is_recent)),
        part => wire.own(part)?.get("part").cloned(),
    });
    let pictures =
        message.results().filter(|_| !is_recent).flat_map(|result| &result.images).map(image);
    // A response can hold no sound, so files follow the responses.
    let files = message.results().flat_map(|result| &result.files).map(|it| file(wire, it));
    let mut parts: Vec<_> = parts.chain(pictures).chain(files).collect();
    let role = match message.role() {
        Role::Assistant if parts.is_empty() => return Vec::new(),
        Role::Assistant => "model",
        Role::User | Role::Tool => "user",
    };
    if parts.is_empty() {
        parts.push(json!({"text": "(empty)"}));
    }
    encode(&json!({"role": role, "parts": parts}))
}

fn file(wire: &Wire, file: &File) -> Value {
    let whole = |file: &File, data: String| json!({"inlineData": {"mimeType": file.media_type(), "data": data}});
    wire.file(file, whole, |note| json!({"text": note}))
}

fn image(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

/// Gemini reads a `$ref` in a response as the name of an attached file, so a result that has one,
/// as any schema may, goes as text.
fn result(result: &ToolResult, place: &Place<'_>, holds_pictures: bool) -> Value {
    let key = if result.is_error { "error" } else { "output" };
    let text = result.text();
    let response = match &result.content {
        _ if text.contains(r#""$ref""#) => json!({key: text}),
        Value::Object(_) => result.content.clone(),
        other => json!({key: other}),
    };
    let (id, name) = (place.pinned(&result.call), wire_name(&result.name));
    let pictures = (holds_pictures && !result.images.is_empty())
        .then(|| result.images.iter().map(image).collect::<Value>());
    let answer = json!({"id": id, "name": name, "response": response, "parts": pictures});
    json!({"functionResponse": fields(answer)})
}
