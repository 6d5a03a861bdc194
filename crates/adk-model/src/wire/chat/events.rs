//! Reads a chat stream.

use std::{collections::HashSet, mem::take};

use adk_core::{
    Part,
    model::{Delta, Finish},
};
use serde_json::{Map, Value, json};

use super::{
    calls::{self, Draft, Fragment},
    chunk::{Change, Channel, Chunk},
    think::ThinkTags,
};
use crate::wire::{
    Fault,
    frame::Frame,
    opaque::{keep, keep_call},
    reply::{Decoder, Reply, Untaken, string},
    usage,
};

#[derive(Default)]
pub(super) struct Events {
    text: String,
    reasoning: String,
    calls: Vec<Draft>,
    details: Vec<Map<String, Value>>,
    blocks: Vec<Map<String, Value>>,
    extra_content: Option<Box<Value>>,
    refused: bool,
    tags: ThinkTags,
    /// The last event that had only a piece of text. Others like it are not parsed again.
    frame: Frame,
    framed: Option<Channel>,
}

impl Decoder for Events {
    fn event(&mut self, json: &str, reply: &mut Reply) -> Result<(), Untaken> {
        if let Some(channel) = self.framed
            && let Some(piece) = self.frame.read(json)
        {
            return Ok(self.extend(channel, piece, reply)?);
        }
        let chunk: Chunk = serde_json::from_str(json)?;
        if let Some(channel) = chunk.sole_channel().filter(|_| self.frame.is_learning())
            && let Some(piece) = channel.piece_in(json)
        {
            self.frame.learn(json, piece, &Chunk::FIELDS);
            self.framed = Some(channel);
        }
        let bare = chunk.choices.is_none() && chunk.usage.is_none();
        if chunk.error.is_some_and(|error| is_error(&error))
            || (bare && chunk.message.is_some_and(|message| message.is_string()))
        {
            return Err(Fault::Reported(json.into()).into());
        }
        let mut usage = chunk.usage;
        for choice in chunk.choices.into_iter().flatten().filter(|c| c.index.unwrap_or(0) == 0) {
            if let Some(error) = choice.error.filter(|error| is_error(error)) {
                return Err(Fault::Reported(error.to_string()).into());
            }
            if let Some(change) = choice.delta {
                self.apply(change, json.len(), reply)?;
            }
            if let Some(reason) = choice.finish_reason.filter(|r| !matches!(&**r, "" | "null")) {
                let held = self.tags.end();
                self.extend_both(held, reply)?;
                reply.finished(if self.refused { Finish::Refusal } else { finish(&reason)? });
            }
            usage = usage.or(choice.usage);
        }
        let groq = chunk.x_groq.as_ref().and_then(|groq| groq.get("usage"));
        if let Some(report) = usage.as_deref().or(groq) {
            reply.used(usage::read(report, "prompt", "completion"));
        }
        Ok(())
    }

    fn as_events(&self, mut whole: Value) -> Vec<Value> {
        let Some(Value::Object(choice)) = whole.pointer_mut("/choices/0") else { return vec![] };
        let Some(mut message) = choice.shift_remove("message") else { return vec![] };
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        for (index, call) in calls.into_iter().flatten().enumerate() {
            if let Some(call) = call.as_object_mut() {
                call.insert("index".into(), index.into());
            }
        }
        choice.insert("delta".into(), message);
        vec![whole]
    }

    fn parts(&mut self, provider: &str) -> Vec<Part> {
        let Self { text, reasoning, mut calls, details, mut blocks, extra_content, .. } =
            take(self);
        let mut parts = Vec::new();
        parts.extend((!reasoning.is_empty()).then_some(Part::Reasoning(reasoning)));
        blocks.retain(|block| is_signed(block) || block.contains_key("data"));
        let mut kept = Map::new();
        for (key, list) in [("reasoning_details", &details), ("thinking_blocks", &blocks)] {
            kept.extend((!list.is_empty()).then(|| (key.into(), json!(list))));
        }
        kept.extend(extra_content.map(|content| ("extra_content".into(), *content)));
        let from_claude = is_claudes(&kept);
        parts.extend((!kept.is_empty()).then(|| keep(provider, "message", kept)));
        parts.extend((!text.is_empty()).then_some(Part::Text(text)));
        // Indexes give the order only if each call has its own.
        let indexes: HashSet<_> = calls.iter().filter_map(|draft| draft.index).collect();
        if indexes.len() == calls.len() {
            calls.sort_by_key(|draft| draft.index);
        }
        for Draft { call, fields, .. } in calls {
            let mut ids = details.iter().filter_map(|detail| detail.get("id"));
            let is_named = ids.any(|id| *id == call.id);
            let pinned = !call.id.is_empty() && (is_named || from_claude);
            parts.extend(keep_call(provider, call, fields, pinned));
        }
        parts
    }
}

impl Events {
    fn extend(&mut self, channel: Channel, piece: String, reply: &mut Reply) -> Result<(), Fault> {
        match channel {
            Channel::Text => {
                let pieces = self.tags.split(piece);
                self.extend_both(pieces, reply)
            }
            Channel::Reasoning => reply.extend(&mut self.reasoning, piece, Delta::Reasoning),
        }
    }

    fn extend_both(&mut self, pieces: (String, String), reply: &mut Reply) -> Result<(), Fault> {
        reply.extend(&mut self.reasoning, pieces.0, Delta::Reasoning)?;
        reply.extend(&mut self.text, pieces.1, Delta::Text)
    }

    fn apply(&mut self, mut change: Change, size: usize, reply: &mut Reply) -> Result<(), Fault> {
        // A server that sends both names sends the same words in both.
        let reasoning = change.reasoning_content.filter(|text| !text.is_empty());
        let reasoning = reasoning.unwrap_or_else(|| string(change.reasoning.as_deref_mut()));
        self.extend(Channel::Reasoning, reasoning, reply)?;
        if let Some(content) = change.content {
            self.content(content, Channel::Text, reply)?;
        }
        if let Some(refusal) = change.refusal.filter(|text| !text.is_empty()) {
            self.refused = true;
            self.extend(Channel::Text, refusal, reply)?;
        }
        let legacy = change.function_call.map(|function| Fragment::from(*function));
        for fragment in change.tool_calls.into_iter().flatten().chain(legacy) {
            calls::add(&mut self.calls, fragment, reply)?;
        }
        for detail in change.reasoning_details.into_iter().flatten() {
            join(&mut self.details, detail, reply)?;
        }
        for block in change.thinking_blocks.into_iter().flatten() {
            join(&mut self.blocks, block, reply)?;
        }
        if change.extra_content.is_some() && self.extra_content.is_none() {
            reply.spend(size)?;
        }
        self.extra_content = change.extra_content.or(self.extra_content.take());
        Ok(())
    }

    /// Content is a string, or a list of typed pieces among which Mistral nests its thinking.
    fn content(
        &mut self,
        content: Value,
        channel: Channel,
        reply: &mut Reply,
    ) -> Result<(), Fault> {
        match content {
            Value::String(text) => self.extend(channel, text, reply),
            Value::Array(pieces) => {
                pieces.into_iter().try_for_each(|piece| self.content(piece, channel, reply))
            }
            Value::Object(_) => {
                let mut piece = content;
                self.content(piece["thinking"].take(), Channel::Reasoning, reply)?;
                let thinking = piece["type"] == "thinking" || piece["type"] == "reasoning";
                let channel = if thinking { Channel::Reasoning } else { channel };
                self.content(piece["text"].take(), channel, reply)
            }
            // Cloudflare sends a token of digits as a number.
            Value::Number(number) => self.content(number.to_string().into(), channel, reply),
            Value::Null | Value::Bool(_) => Ok(()),
        }
    }
}

/// Tells whether a message's kept fields are Claude's thinking, through LiteLLM or OpenRouter.
pub(super) fn is_claudes(kept: &Map<String, Value>) -> bool {
    let format = kept.get("reasoning_details").and_then(|details| details[0]["format"].as_str());
    kept.contains_key("thinking_blocks") || format.is_some_and(|name| name.starts_with("anthropic"))
}

fn is_error(error: &Value) -> bool {
    *error != false && *error != "" && error.as_object().is_none_or(|fields| !fields.is_empty())
}

/// A reason that is not known may mean that the reply is broken, so it is an error.
fn finish(reason: &str) -> Result<Finish, Fault> {
    Ok(match reason.to_ascii_lowercase().as_str() {
        "stop" | "tool_calls" | "tool_call" | "function_call" | "tool_use" | "end_turn" | "eos"
        | "eos_token" | "stop_sequence" | "end" | "complete" | "completed" => Finish::Stop,
        "length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_length"
        | "model_context_window_exceeded" => Finish::Length,
        "content_filter"
        | "safety"
        | "sensitive"
        | "recitation"
        | "prohibited_content"
        | "guardrail_intervened" => Finish::ContentFilter,
        "refusal" => Finish::Refusal,
        "malformed_function_call" => return Err(Fault::BadCall(reason.into())),
        _ => return Err(Fault::stopped(reason)),
    })
}

fn is_signed(block: &Map<String, Value>) -> bool {
    block.get("signature").and_then(Value::as_str).is_some_and(|signature| !signature.is_empty())
}

/// A signature covers a whole block of reasoning, so its streamed pieces must go back as one.
fn join(
    blocks: &mut Vec<Map<String, Value>>,
    piece: Map<String, Value>,
    reply: &mut Reply,
) -> Result<(), Fault> {
    let size = |value: &Value| value.as_str().map_or_else(|| value.to_string().len(), str::len);
    let open = blocks.last_mut().filter(|last| {
        let same = ["type", "index"].iter().all(|key| last.get(*key) == piece.get(*key));
        same && !is_signed(last) && !last.contains_key("data") && !piece.contains_key("data")
    });
    let block = match open {
        Some(block) => block,
        None => {
            reply.begin_part()?;
            blocks.push_mut(Map::new())
        }
    };
    let signed = is_signed(&piece);
    for (key, value) in piece {
        let streamed = matches!(key.as_str(), "text" | "summary" | "thinking");
        match (block.get_mut(&key), value) {
            // LiteLLM may repeat the whole text beside its signature.
            (Some(Value::String(whole)), Value::String(more)) if streamed => {
                if !(signed && more == *whole) {
                    reply.spend(more.len())?;
                    whole.push_str(&more);
                }
            }
            (Some(known), value) if value.is_null() || *known == value => {}
            (_, value) => {
                reply.spend(key.len() + size(&value))?;
                block.insert(key, value);
            }
        }
    }
    Ok(())
}
