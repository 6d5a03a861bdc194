//! Writes a chat request.

use adk_core::{
    Image, Message, ModelError, ModelRequest, Part, Role, ToolSpec, model::ToolChoice,
    tool::wire_name,
};
use serde_json::{Map, Value, json};

use crate::wire::{
    Host, Wire,
    body::{Body, encode, encode_all, fields, merge},
    opaque::{Pinned, restore},
    schema,
};

pub(in crate::wire) fn body(
    wire: &Wire,
    request: &ModelRequest,
    own: Map<String, Value>,
) -> Vec<u8> {
    let settings = &request.settings;
    // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer one.
    let newer = wire.host == Host::OpenAi || wire.extra.contains_key("max_completion_tokens");
    let max_tokens = if newer { "max_completion_tokens" } else { "max_tokens" };
    let mut all = shape(wire, request);
    all.extend(fields(json!({
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "stop": (!settings.stop.is_empty()).then_some(&settings.stop),
        "seed": settings.seed,
        max_tokens: settings.max_output_tokens,
        "input_token_limit": request.input_token_limit,
        "stream": true,
        "stream_options": {"include_usage": true},
    })));
    merge(&mut all, &wire.extra);
    merge(&mut all, &own);
    write(wire, request, all)
}

/// Returns the body that asks for the request's size, with `own` fields added.
pub(crate) fn prompt(wire: &Wire, request: &ModelRequest, own: Value) -> Vec<u8> {
    let mut all = shape(wire, request);
    all.extend(fields(own));
    merge(&mut all, &wire.extra);
    write(wire, request, all)
}

/// Returns the request for one label, and the fields that hold the server to the labels.
pub(crate) fn choice(
    wire: &Wire,
    mut request: ModelRequest,
    labels: &[&str],
) -> Result<(ModelRequest, Map<String, Value>), ModelError> {
    if !wire.api.is_chat() || wire.host != Host::Unknown {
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
fn shape(wire: &Wire, request: &ModelRequest) -> Map<String, Value> {
    let format = request.settings.response_schema.as_deref().map(|original| {
        let name = wire_name(original["title"].as_str().unwrap_or("response"));
        let (schema, strict) = schema::strict(original, wire.host);
        let format = json!({"name": name, "strict": strict, "schema": schema});
        json!({"type": "json_schema", "json_schema": format})
    });
    let choice = match request.tool_choice {
        _ if request.tools.is_empty() => None,
        ToolChoice::Required => Some("required"),
        ToolChoice::None => Some("none"),
        _ => None,
    };
    fields(json!({
        "model": (!wire.model.is_empty()).then_some(&wire.model),
        "tool_choice": choice,
        "response_format": format,
        "reasoning_effort": request.settings.reasoning_effort,
    }))
}

fn write(wire: &Wire, request: &ModelRequest, fields: Map<String, Value>) -> Vec<u8> {
    let system = match &*request.instruction {
        "" => Vec::new(),
        text => encode(&json!({"role": "system", "content": text})),
    };
    let mut body = Body::new(r#"{"messages":["#, request.messages.len() + request.tools.len());
    body.item(&system);
    wire.history(&request.messages, message).for_each(|message| body.item(message));
    if !request.tools.is_empty() {
        body.raw(r#"],"tools":["#);
        for spec in request.tools.iter() {
            body.item(spec.encoded(wire.format, |spec| tool(wire, spec)));
        }
    }
    body.raw("]");
    body.finish(fields)
}

fn tool(wire: &Wire, spec: &ToolSpec) -> Vec<u8> {
    let function = json!({
        "name": wire_name(&spec.name),
        "description": spec.description,
        "parameters": schema::advertised(&spec.schema, wire.host),
    });
    encode(&json!({"type": "function", "function": function}))
}

fn message(wire: &Wire, message: &Message, pinned: &Pinned<'_>) -> Vec<u8> {
    match message.role() {
        Role::User => encode(&user(message)),
        Role::Assistant => encode(&assistant(wire, message)),
        Role::Tool => encode_all(results(message, pinned)),
    }
}

fn user(message: &Message) -> Value {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::Image(picture) => Some(image(picture)),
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

fn image(image: &Image) -> Value {
    let url = format!("data:{};base64,{}", image.media_type, image.base64);
    json!({"type": "image_url", "image_url": {"url": url}})
}

fn assistant(wire: &Wire, message: &Message) -> Value {
    let (mut calls, mut reasoning, mut kept) = (Vec::new(), String::new(), &Value::Null);
    for (part, note) in wire.annotated(message) {
        match part {
            Part::Reasoning(text) if !matches!(wire.host, Host::OpenAi | Host::Strict) => {
                reasoning.push_str(text);
            }
            Part::Call(call) => {
                let id = note["id"].as_str().unwrap_or(&call.id);
                let (name, arguments) = (wire_name(&call.name), call.replayed_arguments());
                let function = json!({"name": name, "arguments": arguments});
                let call = json!({"type": "function", "id": id, "function": function});
                calls.push(restore(call, &note["call"]));
            }
            part => kept = wire.own(part).and_then(|data| data.get("message")).unwrap_or(kept),
        }
    }
    let text = message.text();
    let own = fields(json!({
        "role": "assistant",
        "content": (!text.is_empty() || calls.is_empty()).then_some(text),
        "tool_calls": (!calls.is_empty()).then_some(calls),
        "reasoning_content": (!reasoning.is_empty()).then_some(reasoning),
    }));
    restore(own.into(), kept)
}

/// A tool's message can hold only text, so pictures follow all the results, as the user's.
fn results(message: &Message, pinned: &Pinned<'_>) -> Vec<Value> {
    let (mut messages, mut pictures) = (Vec::new(), Vec::new());
    for result in message.results() {
        let id = pinned.get(&result.call).unwrap_or(&result.call);
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": result.text()}));
        if !result.images.is_empty() {
            let label = format!("Images returned by {} (call {id}):", wire_name(&result.name));
            pictures.push(json!({"type": "text", "text": label}));
            pictures.extend(result.images.iter().map(image));
        }
    }
    messages.extend((!pictures.is_empty()).then(|| json!({"role": "user", "content": pictures})));
    messages
}
