//! Reads a Messages stream.

use std::{borrow::Cow, mem::take};

use adk_core::{
    Part, ToolCall,
    model::{Delta, Finish, Usage},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::wire::{
    Fault,
    opaque::{keep, keep_call},
    reply::{Decoder, Reply, Untaken, count, string},
    usage::cost,
};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default, borrow)]
    kind: Cow<'a, str>,
    #[serde(default)]
    index: u64,
    delta: Option<Change>,
    content_block: Option<Map<String, Value>>,
    message: Option<Box<Value>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
struct Change {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

struct Block {
    index: u64,
    /// The block as it started.
    fields: Map<String, Value>,
    /// Its text, thinking or input so far.
    content: String,
    signature: String,
}

#[derive(Default)]
pub(super) struct Events {
    blocks: Vec<Block>,
    /// The input tokens that were fresh, written to the cache, and read from it.
    input: [u64; 3],
}

impl Decoder for Events {
    fn event(&mut self, json: &str, reply: &mut Reply) -> Result<(), Untaken> {
        let event: Event<'_> = serde_json::from_str(json)?;
        if event.error.is_some() || event.kind == "error" {
            return Err(Fault::Reported(json.into()).into());
        }
        let change = event.delta.unwrap_or_default();
        match &*event.kind {
            "content_block_delta" => self.apply(event.index, change, reply)?,
            "content_block_start" => {
                reply.spend(json.len())?;
                self.start(event.index, event.content_block.unwrap_or_default(), reply)?;
            }
            "message_start" => {
                self.used(event.message.as_ref().and_then(|m| m.get("usage")), reply)
            }
            "message_delta" => {
                self.used(event.usage.as_deref(), reply);
                if let Some(reason) = change.stop_reason {
                    reply.finished(finish(&reason)?);
                }
            }
            "message_stop" => reply.closed = true,
            _ => {}
        }
        Ok(())
    }

    fn as_events(&self, whole: Value) -> Vec<Value> {
        let blocks = whole["content"].as_array().into_iter().flatten().enumerate();
        let starts = blocks.map(|(index, block)| {
            json!({"type": "content_block_start", "index": index, "content_block": block})
        });
        let delta = json!({"stop_reason": whole["stop_reason"]});
        let end = json!({"type": "message_delta", "delta": delta, "usage": whole["usage"]});
        starts.chain([end]).collect()
    }

    fn parts(&mut self, provider: &str) -> Vec<Part> {
        let mut parts = Vec::new();
        for Block { mut fields, content, signature, .. } in take(&mut self.blocks) {
            match fields.get("type").and_then(Value::as_str).unwrap_or_default() {
                "text" => parts.extend((!content.is_empty()).then_some(Part::Text(content))),
                "thinking" => {
                    parts.extend((!content.is_empty()).then(|| Part::Reasoning(content.clone())));
                    if !signature.is_empty() {
                        fields.insert("thinking".into(), content.into());
                        fields.insert("signature".into(), signature.into());
                        parts.push(keep(provider, "part", fields));
                    }
                }
                "tool_use" => {
                    let whole = fields.get("input").filter(|_| content.is_empty());
                    let arguments = whole.map_or(content, Value::to_string);
                    let (id, name) = (string(fields.get_mut("id")), string(fields.get_mut("name")));
                    let call = ToolCall::new(id, name, arguments);
                    let pinned = !call.id.is_empty();
                    parts.extend(keep_call(provider, call, Map::new(), pinned));
                }
                "" => {}
                // Redacted thinking, and the tools that the provider runs itself.
                _ => {
                    fields.extend(serde_json::from_str(&content).map(|v| ("input".into(), v)));
                    parts.push(keep(provider, "part", fields));
                }
            }
        }
        parts
    }
}

impl Events {
    fn start(
        &mut self,
        index: u64,
        mut fields: Map<String, Value>,
        reply: &mut Reply,
    ) -> Result<(), Fault> {
        reply.begin_part()?;
        let mut change = Change::default();
        match fields.get("type").and_then(Value::as_str) {
            Some("tool_use") => reply.begin_call(),
            Some("text") => change.text = Some(string(fields.get_mut("text"))),
            Some("thinking") => {
                change.thinking = Some(string(fields.get_mut("thinking")));
                change.signature = Some(string(fields.get_mut("signature")));
            }
            _ => {}
        }
        self.blocks.push(Block { index, fields, content: String::new(), signature: String::new() });
        self.apply(index, change, reply)
    }

    fn apply(&mut self, index: u64, change: Change, reply: &mut Reply) -> Result<(), Fault> {
        let Some(block) = self.blocks.iter_mut().rfind(|block| block.index == index) else {
            return Err(Fault::Malformed(format!("more of block {index}, which never began")));
        };
        reply.extend(&mut block.content, change.text.unwrap_or_default(), Delta::Text)?;
        reply.extend(&mut block.content, change.thinking.unwrap_or_default(), Delta::Reasoning)?;
        let (signature, input) = (change.signature, change.partial_json);
        let hidden = match input {
            Some(input) if block.fields.get("type").is_some_and(|kind| kind == "tool_use") => {
                return reply.extend(&mut block.content, input, Delta::Call);
            }
            Some(input) => Some((&mut block.content, input)),
            None => signature.map(|signature| (&mut block.signature, signature)),
        };
        if let Some((whole, piece)) = hidden {
            reply.spend(piece.len())?;
            whole.push_str(&piece);
        }
        Ok(())
    }

    /// Unlike other providers, Anthropic leaves cached tokens out of `input_tokens`.
    fn used(&mut self, usage: Option<&Value>, reply: &mut Reply) {
        let Some(usage) = usage else { return };
        let keys = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        if keys.iter().any(|key| count(&usage[key]) > 0) {
            for (tokens, key) in self.input.iter_mut().zip(keys) {
                *tokens = usage[key].as_u64().unwrap_or(*tokens);
            }
        }
        let input = self.input.into_iter().fold(0, u64::saturating_add);
        let mut report = Usage::new(input, count(&usage["output_tokens"]));
        (report.cache_write_tokens, report.cached_tokens) = (self.input[1], self.input[2]);
        report.reasoning_tokens = count(&usage["output_tokens_details"]["thinking_tokens"]);
        report.cost = cost(usage);
        reply.used(report);
    }
}

fn finish(reason: &str) -> Result<Finish, Fault> {
    Ok(match reason {
        "end_turn" | "tool_use" | "stop_sequence" => Finish::Stop,
        // A paused turn was cut short by the provider's limit on its own tools.
        "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Finish::Length,
        "refusal" => Finish::Refusal,
        _ => return Err(Fault::stopped(reason)),
    })
}
