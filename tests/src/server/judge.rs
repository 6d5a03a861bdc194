//! The rules by which real providers refuse a history.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::{
    Protocol,
    request::{items, messages, text},
};

/// A history, with everything but its structure removed.
enum Item<'a> {
    /// A model's message, with the keys of its calls.
    Calls(Vec<&'a str>),
    Result(&'a str),
    Other,
}

/// Checks that each call is followed by its one result, in order, and that ids are unique.
pub(super) fn judge(protocol: Protocol, body: &Value) -> Result<(), String> {
    let messages = messages(body);
    if messages.is_empty() {
        return Err("the request has no messages".into());
    }
    let mut seen = HashSet::new();
    let mut open = VecDeque::new();
    for (index, message) in messages.iter().enumerate() {
        let found = match protocol {
            Protocol::Chat => chat(message),
            Protocol::Responses => responses(messages, index),
            Protocol::Anthropic => anthropic(message),
            Protocol::Gemini => gemini(message),
        };
        for item in found.map_err(|fault| format!("message {index} {fault}"))? {
            match item {
                Item::Result(key) if open.pop_front() == Some(key) => {}
                Item::Result(key) => {
                    return Err(format!("message {index} answers {key:?}, which is not next"));
                }
                _ if !open.is_empty() => return Err(format!("the calls {open:?} have no result")),
                Item::Calls(keys) => {
                    // Gemini pairs by name, and names repeat.
                    let mut ids = keys.iter().filter(|_| protocol != Protocol::Gemini);
                    if let Some(id) = ids.find(|id| id.is_empty() || !seen.insert(**id)) {
                        return Err(format!("the call id {id:?} is empty or used twice"));
                    }
                    open = keys.into();
                }
                Item::Other => {}
            }
        }
    }
    if open.is_empty() { Ok(()) } else { Err(format!("the calls {open:?} have no result")) }
}

fn chat(message: &Value) -> Result<Vec<Item<'_>>, &'static str> {
    let calls = items(&message["tool_calls"]);
    let well_formed = |call: &Value| {
        matches!(serde_json::from_str(text(&call["function"]["arguments"])), Ok(Value::Object(_)))
    };
    Ok(vec![match text(&message["role"]) {
        _ if calls.is_empty() && message["content"].is_null() => return Err("has no content"),
        _ if !calls.iter().all(well_formed) => return Err("has arguments that are not an object"),
        "assistant" => Item::Calls(calls.iter().map(|call| text(&call["id"])).collect()),
        "tool" => Item::Result(text(&message["tool_call_id"])),
        _ => Item::Other,
    }])
}

/// Each call is an item of its own, so a run of them is judged at its first.
fn responses(input: &[Value], index: usize) -> Result<Vec<Item<'_>>, &'static str> {
    let is_call = |item: &&Value| item["type"] == "function_call";
    let item = &input[index];
    let is_led_to = |item: &Value| item["type"] != "function_call_output" && item["role"] != "user";
    Ok(vec![match text(&item["type"]) {
        "reasoning" if !input.get(index + 1).is_some_and(is_led_to) => {
            return Err("is reasoning without its required following item");
        }
        "function_call" if input[..index].last().filter(is_call).is_some() => return Ok(vec![]),
        "function_call" => {
            let calls = input[index..].iter().take_while(is_call);
            Item::Calls(calls.map(|call| text(&call["call_id"])).collect())
        }
        "function_call_output" => Item::Result(text(&item["call_id"])),
        _ => Item::Other,
    }])
}

fn anthropic(message: &Value) -> Result<Vec<Item<'_>>, &'static str> {
    let blocks = items(&message["content"]);
    let of = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
    if blocks.is_empty() || of("text").any(|block| text(&block["text"]).trim().is_empty()) {
        return Err("has empty content");
    }
    if of("thinking").any(|block| text(&block["signature"]).is_empty()) {
        return Err("has thinking without a signature");
    }
    if message["role"] == "assistant" {
        return Ok(vec![Item::Calls(of("tool_use").map(|call| text(&call["id"])).collect())]);
    }
    let ids = blocks.iter().map(|block| block["tool_use_id"].as_str());
    Ok(ids.map(|id| id.map_or(Item::Other, Item::Result)).collect())
}

fn gemini(message: &Value) -> Result<Vec<Item<'_>>, &'static str> {
    let parts = items(&message["parts"]);
    if parts.is_empty() {
        return Err("has no parts");
    }
    if message["role"] == "model" {
        let names = parts.iter().filter_map(|part| part["functionCall"]["name"].as_str());
        return Ok(vec![Item::Calls(names.collect())]);
    }
    let results = || parts.iter().map(|part| part.get("functionResponse"));
    if results().flatten().any(|result| !result["response"].is_object()) {
        return Err("has a function response that is not an object");
    }
    Ok(results().map(|r| r.map_or(Item::Other, |r| Item::Result(text(&r["name"])))).collect())
}
