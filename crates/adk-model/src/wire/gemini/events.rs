//! Reads a Gemini stream.

use std::mem::take;

use adk_core::{
    Part, ToolCall,
    model::{Delta, Finish, Usage},
};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::wire::{
    Fault,
    opaque::{keep, keep_call},
    reply::{Decoder, Reply, Untaken, string},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk {
    candidates: Option<Vec<Candidate>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    index: Option<u64>,
    content: Option<Content>,
    finish_reason: Option<String>,
    finish_message: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    parts: Option<Vec<Map<String, Value>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
}

/// A signed part goes back as it came, so it is never joined to its neighbours.
enum Piece {
    Text(String),
    Thought(String),
    SignedText(String, Map<String, Value>),
    Call(ToolCall, Map<String, Value>),
    Opaque(Map<String, Value>),
}

/// The stream has no last event, and may go on after a finish reason, so it is read to its end.
#[derive(Default)]
pub(super) struct Events(Vec<Piece>);

impl Decoder for Events {
    fn event(&mut self, json: &str, reply: &mut Reply) -> Result<(), Untaken> {
        let chunk: Chunk = serde_json::from_str(json)?;
        if chunk.error.is_some() {
            return Err(Fault::Reported(json.into()).into());
        }
        if chunk.prompt_feedback.is_some_and(|feedback| feedback["blockReason"].is_string()) {
            reply.finished(Finish::ContentFilter);
        }
        for candidate in
            chunk.candidates.into_iter().flatten().filter(|c| c.index.unwrap_or(0) == 0)
        {
            for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
                // Whatever follows a plain stop needs a finish reason of its own.
                if self.add(part, reply)? {
                    reply.finish.take_if(|finish| *finish == Finish::Stop);
                }
            }
            match candidate.finish_reason.as_deref() {
                None | Some("" | "FINISH_REASON_UNSPECIFIED") => {}
                Some(reason) => reply.finished(finish(reason, candidate.finish_message)?),
            }
        }
        if let Some(counts) = chunk.usage_metadata {
            let answer = counts.candidates_token_count.unwrap_or(0);
            let thoughts = counts.thoughts_token_count.unwrap_or(0);
            let input = counts.prompt_token_count.unwrap_or(0);
            let mut usage = Usage::new(input, answer.saturating_add(thoughts));
            usage.cached_tokens = counts.cached_content_token_count.unwrap_or(0);
            usage.reasoning_tokens = thoughts;
            reply.used(usage);
        }
        Ok(())
    }

    /// A gateway that drops `alt=sse` gets the events as one list.
    fn as_events(&self, whole: Value) -> Vec<Value> {
        let events = if let Value::Array(events) = whole { events } else { vec![whole] };
        events.into_iter().filter(Value::is_object).collect()
    }

    fn parts(&mut self, provider: &str) -> Vec<Part> {
        let mut parts = Vec::new();
        for piece in take(&mut self.0) {
            match piece {
                Piece::Text(text) => parts.push(Part::Text(text)),
                Piece::Thought(text) => parts.push(Part::Reasoning(text)),
                Piece::SignedText(text, fields) => {
                    parts.extend([keep(provider, "text", fields), Part::Text(text)]);
                }
                Piece::Call(call, fields) => {
                    let pinned = !call.id.is_empty();
                    parts.extend(keep_call(provider, call, fields, pinned));
                }
                Piece::Opaque(part) => parts.push(keep(provider, "part", part)),
            }
        }
        parts
    }
}

impl Events {
    /// Adds a part, and tells whether it had words or a call.
    fn add(&mut self, mut part: Map<String, Value>, reply: &mut Reply) -> Result<bool, Fault> {
        part.retain(|_, value| !value.is_null());
        if let Some(Value::Object(mut function)) = part.shift_remove("functionCall") {
            let (id, name) = (string(function.get_mut("id")), string(function.get_mut("name")));
            let mut call = ToolCall::new(id, name, "");
            reply.spend(call.id.len() + call.name.len() + size(&part))?;
            reply.begin_call();
            let arguments = function.get("args").map(Value::to_string).unwrap_or_default();
            reply.extend(&mut call.arguments, arguments, Delta::Call)?;
            return self.push(Piece::Call(call, part), reply).map(|()| true);
        }
        let thought = part.get("thought").is_some_and(|thought| *thought == true);
        let plain = part.keys().all(|key| key == "text" || key == "thought");
        let text = part.get("text").and_then(Value::as_str).unwrap_or_default().to_owned();
        let (spoke, mut whole) = (!text.is_empty(), String::new());
        if !plain {
            reply.spend(size(&part))?;
        }
        match (self.0.last_mut(), thought) {
            _ if !spoke => {}
            (Some(Piece::Thought(last)), true) => reply.extend(last, text, Delta::Reasoning)?,
            (Some(Piece::Text(last)), false) if plain => reply.extend(last, text, Delta::Text)?,
            (_, true) => {
                reply.extend(&mut whole, text, Delta::Reasoning)?;
                self.push(Piece::Thought(whole), reply)?;
            }
            (_, false) => {
                reply.extend(&mut whole, text, Delta::Text)?;
                part.shift_remove("text");
                let piece = if plain { Piece::Text(whole) } else { Piece::SignedText(whole, part) };
                return self.push(piece, reply).map(|()| true);
            }
        }
        if !plain {
            self.push(Piece::Opaque(part), reply)?;
        }
        Ok(spoke)
    }

    fn push(&mut self, piece: Piece, reply: &mut Reply) -> Result<(), Fault> {
        self.0.push(piece);
        reply.begin_part()
    }
}

fn size(part: &Map<String, Value>) -> usize {
    serde_json::to_vec(part).map_or(0, |json| json.len())
}

fn finish(reason: &str, message: Option<String>) -> Result<Finish, Fault> {
    Ok(match reason {
        "STOP" => Finish::Stop,
        "MAX_TOKENS" => Finish::Length,
        "SAFETY"
        | "RECITATION"
        | "LANGUAGE"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "MODEL_ARMOR"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION" => Finish::ContentFilter,
        _ => {
            let detail = message.map(|message| format!(" ({message})")).unwrap_or_default();
            let why = format!("{reason}{detail}");
            let is_slip = matches!(reason, "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL");
            return Err(if is_slip { Fault::BadCall(why) } else { Fault::stopped(&why) });
        }
    })
}
