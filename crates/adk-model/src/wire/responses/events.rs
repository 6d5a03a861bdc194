//! Reads a Responses stream.
//!
//! Deltas are only shown. The message is made of the finished items, which the server sends whole.

use std::{borrow::Cow, mem::take};

use adk_core::{
    Part, ToolCall,
    model::{Delta, Finish},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::wire::{
    Fault,
    body::fields,
    opaque::{keep, keep_call},
    reply::{Decoder, Reply, Untaken},
    usage,
};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default, borrow)]
    kind: Cow<'a, str>,
    delta: Option<Value>,
    summary_index: Option<u64>,
    item: Option<Box<Value>>,
    response: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Default)]
pub(super) struct Events {
    items: Vec<Value>,
    /// The answer and the reasoning as they were shown, for a reply that is cut inside an item.
    text: String,
    reasoning: String,
    calls_begun: usize,
    /// The bytes of the deltas since the last finished item, which repeats them.
    counted: usize,
}

impl Decoder for Events {
    fn event(&mut self, json: &str, reply: &mut Reply) -> Result<(), Untaken> {
        let event: Event<'_> = serde_json::from_str(json)?;
        if event.error.is_some() || event.kind == "error" {
            return Err(Fault::Reported(json.into()).into());
        }
        let piece =
            if let Some(Value::String(piece)) = event.delta { piece } else { String::new() };
        self.counted += piece.len();
        let item = event.item.map_or(Value::Null, |item| *item);
        match event.kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" | "refusal.delta" => {
                reply.extend(&mut self.text, piece, Delta::Text)?;
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                reply.extend(&mut self.reasoning, piece, Delta::Reasoning)?;
            }
            "reasoning_summary_part.added" if event.summary_index > Some(0) => {
                reply.extend(&mut self.reasoning, "\n\n".into(), Delta::Reasoning)?;
            }
            "function_call_arguments.delta" => {
                reply.extend(&mut String::new(), piece, Delta::Call)?;
            }
            "output_item.added" if is_call(&item) => {
                self.calls_begun += 1;
                reply.begin_call();
            }
            "output_item.done" => {
                reply.begin_part()?;
                reply.spend(json.len().saturating_sub(take(&mut self.counted)))?;
                self.items.push(item);
            }
            kind @ ("completed" | "incomplete" | "failed" | "done") => {
                self.end(kind, event.response.map_or(Value::Null, |whole| *whole), reply)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn as_events(&self, whole: Value) -> Vec<Value> {
        let is_response = whole["output"].is_array() && whole["status"].is_string();
        is_response
            .then(|| json!({"type": "response.done", "response": whole}))
            .into_iter()
            .collect()
    }

    fn parts(&mut self, provider: &str) -> Vec<Part> {
        let Self { items, text, reasoning, .. } = take(self);
        // An item that has its id is refused without the reasoning that led to it.
        let thoughts: Vec<_> = items.iter().filter(|item| item["type"] == "reasoning").collect();
        let keeps_ids = !thoughts.is_empty() && thoughts.into_iter().all(can_go_back);
        let mut parts = Vec::new();
        for item in &items {
            let id = if keeps_ids { &item["id"] } else { &Value::Null };
            match item["type"].as_str().unwrap_or_default() {
                "reasoning" => {
                    let thought = thought_of(item);
                    parts.extend((!thought.is_empty()).then_some(Part::Reasoning(thought)));
                    let mut kept = fields(item.clone());
                    kept.shift_remove("status");
                    parts.extend(keeps_ids.then(|| keep(provider, "part", kept)));
                }
                "message" if !words(&item["content"], "").is_empty() => {
                    // Without its phase, the model takes its own preamble for a final answer.
                    let status = keeps_ids.then_some("completed");
                    let kept = fields(json!({"id": id, "status": status, "phase": item["phase"]}));
                    parts.extend((!kept.is_empty()).then(|| keep(provider, "text", kept)));
                    parts.push(Part::Text(words(&item["content"], "")));
                }
                "function_call" => parts.extend(call(provider, item, fields(json!({"id": id})))),
                "message" | "" => {}
                // The tools that the provider runs itself.
                _ => parts.extend(keeps_ids.then(|| keep(provider, "part", item.clone()))),
            }
        }
        if !reasoning.is_empty() && !parts.iter().any(|part| matches!(part, Part::Reasoning(_))) {
            parts.insert(0, Part::Reasoning(reasoning));
        }
        if !text.is_empty() && !parts.iter().any(|part| matches!(part, Part::Text(_))) {
            parts.push(Part::Text(text));
        }
        parts
    }
}

impl Events {
    fn end(&mut self, kind: &str, response: Value, reply: &mut Reply) -> Result<(), Fault> {
        // Some servers list the items only here, and some only in events of their own.
        if let Some(output) = response["output"].as_array()
            && output.len() >= self.items.len()
        {
            (self.items.len()..output.len()).try_for_each(|_| reply.begin_part())?;
            self.items.clone_from(output);
        }
        if self.text.is_empty() {
            for item in self.items.iter().filter(|item| item["type"] == "message") {
                reply.extend(&mut self.text, words(&item["content"], ""), Delta::Text)?;
            }
        }
        if response["usage"].is_object() {
            reply.used(usage::read(&response["usage"], "input", "output"));
        }
        let calls = || self.items.iter().filter(|item| is_call(item));
        let mut contents =
            self.items.iter().filter_map(|item| item["content"].as_array()).flatten();
        let status = response["status"].as_str().filter(|_| matches!(kind, "completed" | "done"));
        let finish = match (status.unwrap_or(kind), &response["incomplete_details"]["reason"]) {
            ("incomplete", reason) if reason == "content_filter" => Finish::ContentFilter,
            ("incomplete", _) => Finish::Length,
            ("completed", _) if calls().any(|call| call["status"] == "incomplete") => {
                Finish::Length
            }
            ("completed", _) if calls().count() < self.calls_begun => {
                return Err(Fault::Malformed("a call that never ended; see its log".into()));
            }
            ("completed", _) if contents.any(|part| part["type"] == "refusal") => Finish::Refusal,
            ("completed", _) => Finish::Stop,
            _ if response["error"].is_object() => {
                return Err(Fault::Reported(response["error"].to_string()));
            }
            (other, _) => return Err(Fault::stopped(other)),
        };
        reply.finished(finish);
        reply.closed = true;
        Ok(())
    }
}

fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

fn call(provider: &str, item: &Value, kept: Map<String, Value>) -> impl Iterator<Item = Part> {
    let text = |field: &str| match &item[field] {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let call = ToolCall::new(text("call_id"), text("name"), text("arguments"));
    let pinned = !kept.is_empty() && !call.id.is_empty();
    keep_call(provider, call, kept, pinned)
}

/// The server keeps nothing, so reasoning can go back only if it carries its own content.
fn can_go_back(reasoning: &Value) -> bool {
    reasoning["encrypted_content"].as_str().is_some_and(|sealed| !sealed.is_empty())
        || !words(&reasoning["content"], "").is_empty()
}

fn thought_of(reasoning: &Value) -> String {
    let whole = words(&reasoning["content"], "");
    if whole.is_empty() { words(&reasoning["summary"], "\n\n") } else { whole }
}

fn words(parts: &Value, between: &str) -> String {
    let parts = parts.as_array().into_iter().flatten();
    let texts = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
    texts.collect::<Vec<_>>().join(between)
}
