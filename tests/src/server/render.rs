//! A scripted response in each provider's events.

use adk_core::model::Finish;
use serde_json::{Value, json};

use super::{Protocol, Provider, Request, provider::signature, reply::Said};

/// The ids of a response's calls, and the signature of its thinking if that is bound.
struct Marks {
    ids: Vec<String>,
    signature: Option<String>,
}

pub(super) fn render(said: &Said, request: &Request, provider: Option<Provider>) -> Vec<Vec<u8>> {
    let output = words(&said.text).count() + said.calls.len();
    let usage = said.usage.unwrap_or((request.raw.len() as u64 / 4, output as u64));
    let protocol = request.protocol().unwrap_or(Protocol::Chat);
    // A provider never repeats an id. Other servers do, in every response.
    let step =
        provider.map(|_| format!("{}_", &signature(request, request.messages().len(), &[])[..8]));
    let prefix = if protocol == Protocol::Anthropic { "toolu" } else { "call" };
    let id = |index| format!("{prefix}_{}{index}", step.as_deref().unwrap_or_default());
    let ids: Vec<_> = (0..said.calls.len()).map(id).collect();
    let binds = provider.is_some_and(Provider::binds_thinking);
    let signature = binds.then(|| signature(request, request.messages().len(), &ids));
    let marks = Marks { ids, signature };
    let events = match protocol {
        Protocol::Chat => chat(said, &marks, usage),
        Protocol::Responses => responses(said, &marks, usage, request),
        Protocol::Anthropic => anthropic(said, &marks, usage),
        Protocol::Gemini => gemini(said, usage),
    };
    let frame = |event: Value| match (event.as_str(), event["type"].as_str()) {
        (Some(marker), _) => format!("data: {marker}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.into_iter().map(|event| frame(event).into_bytes()).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn halves(arguments: &Value) -> [String; 2] {
    let mut head = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    let tail = head.split_off(head.floor_char_boundary(head.len() / 2));
    [head, tail]
}

fn chat(said: &Said, marks: &Marks, (input, output): (u64, u64)) -> Vec<Value> {
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        json!({"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [choice]})
    };
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas.extend(words(&said.reasoning).map(|word| json!({"reasoning_content": word})));
    if let Some(signature) = marks.signature.as_ref().filter(|_| !said.reasoning.is_empty()) {
        let detail = json!({
            "type": "reasoning.text", "format": "anthropic-claude-v1",
            "text": said.reasoning, "signature": signature,
        });
        deltas.push(json!({"reasoning_details": [detail]}));
    }
    let field = if said.finish == Some(Finish::Refusal) { "refusal" } else { "content" };
    deltas.extend(words(&said.text).map(|word| json!({field: word})));
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let [head, tail] = halves(arguments);
        let (id, function) = (&marks.ids[index], json!({"name": name, "arguments": head}));
        let first = json!({"index": index, "id": id, "type": "function", "function": function});
        let second = json!({"index": index, "function": {"arguments": tail}});
        deltas.extend([first, second].map(|call| json!({"tool_calls": [call]})));
    }
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    let reason = match said.finish {
        None => return events,
        Some(Finish::Length) => "length",
        Some(Finish::ContentFilter) => "content_filter",
        Some(_) if said.calls.is_empty() => "stop",
        Some(_) => "tool_calls",
    };
    let usage = json!({"prompt_tokens": input, "completion_tokens": output});
    events.push(chunk(json!({}), Some(reason)));
    events.extend([json!({"choices": [], "usage": usage}), json!("[DONE]")]);
    events
}

fn responses(
    said: &Said,
    marks: &Marks,
    (input, output): (u64, u64),
    request: &Request,
) -> Vec<Value> {
    let mut items: Vec<(Value, &str, Vec<String>)> = Vec::new();
    let pieces = |text| words(text).map(str::to_owned).collect();
    if !said.reasoning.is_empty() {
        let summary = json!([{"type": "summary_text", "text": said.reasoning}]);
        let mut item = json!({"type": "reasoning", "id": "rs_1", "summary": summary});
        if request.body["include"][0] == "reasoning.encrypted_content" {
            item["encrypted_content"] = "responses-signature".into();
        }
        items.push((item, "reasoning_summary_text", pieces(&said.reasoning)));
    }
    if !said.text.is_empty() {
        let (kind, part) = match said.finish {
            Some(Finish::Refusal) => ("refusal", json!({"type": "refusal", "refusal": said.text})),
            _ => ("output_text", json!({"type": "output_text", "text": said.text})),
        };
        let item =
            json!({"type": "message", "id": "msg_1", "role": "assistant", "content": [part]});
        items.push((item, kind, pieces(&said.text)));
    }
    for ((name, arguments), id) in said.calls.iter().zip(&marks.ids) {
        let halves = halves(arguments);
        let item = json!({
            "type": "function_call", "id": format!("fc_{id}"), "call_id": id,
            "name": name, "arguments": halves.concat(),
        });
        items.push((item, "function_call_arguments", halves.into()));
    }
    let mut events = vec![json!({"type": "response.created"})];
    for (item, kind, pieces) in &items {
        events.push(json!({"type": "response.output_item.added", "item": {"type": item["type"]}}));
        let delta = |piece| json!({"type": format!("response.{kind}.delta"), "delta": piece});
        events.extend(pieces.iter().map(delta));
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    let (status, reason) = match said.finish {
        None => return events,
        Some(Finish::Length) => ("incomplete", Some("max_output_tokens")),
        Some(Finish::ContentFilter) => ("incomplete", Some("content_filter")),
        Some(_) => ("completed", None),
    };
    let response = json!({
        "status": status, "incomplete_details": {"reason": reason},
        "output": items.iter().map(|(item, ..)| item).collect::<Vec<_>>(),
        "usage": {"input_tokens": input, "output_tokens": output},
    });
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events
}

fn anthropic(said: &Said, marks: &Marks, (input, output): (u64, u64)) -> Vec<Value> {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if !said.reasoning.is_empty() {
        let thought = json!({"type": "thinking_delta", "thinking": said.reasoning});
        let signature = marks.signature.as_deref().unwrap_or("anthropic-signature");
        let signature = json!({"type": "signature_delta", "signature": signature});
        blocks.push((json!({"type": "thinking", "thinking": ""}), vec![thought, signature]));
    }
    if !said.text.is_empty() {
        let deltas = words(&said.text).map(|word| json!({"type": "text_delta", "text": word}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let id = &marks.ids[index];
        let deltas = halves(arguments);
        let deltas = deltas.map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((block, deltas.into()));
    }
    let usage = json!({"input_tokens": input, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let event = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.extend(deltas.into_iter().map(event));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match said.finish {
        None => return events,
        Some(Finish::Length) => "max_tokens",
        Some(Finish::Refusal | Finish::ContentFilter) => "refusal",
        Some(_) if said.calls.is_empty() => "end_turn",
        Some(_) => "tool_use",
    };
    let (delta, usage) = (json!({"stop_reason": reason}), json!({"output_tokens": output}));
    events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(said: &Said, (input, output): (u64, u64)) -> Vec<Value> {
    let thoughts = words(&said.reasoning).map(|word| json!({"text": word, "thought": true}));
    let texts = words(&said.text).map(|word| json!({"text": word}));
    let calls = said.calls.iter().enumerate().map(|(index, (name, args))| {
        let mut part = json!({"functionCall": {"name": name, "args": args}});
        if index == 0 && !said.reasoning.is_empty() {
            part["thoughtSignature"] = "gemini-signature".into();
        }
        part
    });
    let event = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut events: Vec<_> = thoughts.chain(texts).chain(calls).map(event).collect();
    let reason = match said.finish {
        None => return events,
        Some(Finish::Length) => "MAX_TOKENS",
        Some(Finish::Refusal | Finish::ContentFilter) => "SAFETY",
        Some(_) => "STOP",
    };
    let usage = json!({"promptTokenCount": input, "candidatesTokenCount": output});
    events.push(json!({"candidates": [{"finishReason": reason}], "usageMetadata": usage}));
    events
}
