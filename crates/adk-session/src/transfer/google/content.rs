//! The pieces of a google-adk event, in our terms.

use std::collections::HashSet;

use adk_core::{
    Image, Part, ToolCall, ToolResult,
    event::{CallStatus, Receipt},
    model::{Finish, IMAGE_TYPES, Usage},
};
use serde_json::{Value, json};

/// google-adk asks people for things through calls that it never shows to a model.
const OWN_CALLS: &str = "adk_request_";

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn parts(event: &Value) -> &[Value] {
    event["content"]["parts"].as_array().map_or(&[], Vec::as_slice)
}

/// Returns the part's `function_call` or `function_response`, if a model would have seen it.
pub(super) fn function<'a>(part: &'a Value, field: &str) -> Option<&'a Value> {
    Some(&part[field])
        .filter(|inner| inner.is_object() && !text(&inner["name"]).starts_with(OWN_CALLS))
}

/// Counts google-adk's own requests to a person that got no answer.
pub(super) fn unanswered_requests<'a>(events: impl Iterator<Item = &'a Value>) -> usize {
    let mut open = HashSet::new();
    for part in events.flat_map(parts) {
        if text(&part["function_call"]["name"]).starts_with(OWN_CALLS) {
            open.insert(text(&part["function_call"]["id"]));
        } else if part["function_response"].is_object() {
            open.remove(text(&part["function_response"]["id"]));
        }
    }
    open.len()
}

/// What a part is, if it is neither a call nor a response.
pub(super) enum Piece {
    Whole(Part),
    /// Content that our messages cannot carry, with the words that stand in for it.
    Omitted(Part),
    Nothing,
}

pub(super) fn piece(part: &Value, is_user: bool) -> Piece {
    let fenced = |language: &str, body: &Value| {
        Piece::Whole(Part::Text(format!("\n```{language}\n{}\n```\n", text(body))))
    };
    let attachment = ["inline_data", "file_data"].iter().map(|f| &part[f]).find(|a| a.is_object());
    if let Some(words) = part["text"].as_str() {
        match words {
            "" => Piece::Nothing,
            _ if part["thought"] == true && !is_user => Piece::Whole(Part::Reasoning(words.into())),
            _ => Piece::Whole(Part::Text(words.into())),
        }
    } else if let Some(attachment) = attachment {
        let kind = text(&attachment["mime_type"]);
        match attachment["data"].as_str() {
            Some(data) if is_user && IMAGE_TYPES.contains(&kind) => {
                Piece::Whole(Part::Image(Image::new(kind, standard_base64(data))))
            }
            _ => {
                let name = format!("{kind} {}", text(&attachment["file_uri"]));
                Piece::Omitted(Part::Text(format!("[An attachment is not shown: {}]", name.trim())))
            }
        }
    } else if part["executable_code"].is_object() {
        fenced("python", &part["executable_code"]["code"])
    } else if part["code_execution_result"].is_object() {
        fenced("output", &part["code_execution_result"]["output"])
    } else if part.as_object().is_some_and(|fields| fields.keys().all(|f| is_bookkeeping(f))) {
        Piece::Nothing
    } else {
        Piece::Omitted(Part::Text("[A part of this message is not shown.]".into()))
    }
}

fn is_bookkeeping(field: &str) -> bool {
    field.starts_with("thought") || field.starts_with("function_")
}

/// google-adk writes the alphabet for URLs.
fn standard_base64(data: &str) -> String {
    let mut standard = data.replace('-', "+").replace('_', "/");
    standard.push_str(&"=".repeat(standard.len().next_multiple_of(4) - standard.len()));
    standard
}

/// Returns the receipt of a call that got `response`, or that never got one.
pub(super) fn receipt(call: &ToolCall, response: Option<&Value>) -> Receipt {
    let Some(response) = response else {
        let mut result = ToolResult::error(call, "No result of this call was recorded.");
        result.content["uncertain"] = json!(
            "It is not known whether this call took effect. Do not assume either. Check with a \
             read-only tool, or tell the user."
        );
        let mut receipt = Receipt::new(CallStatus::Interrupted, result);
        receipt.uncertain = true;
        return receipt;
    };
    let mut result = ToolResult::new(call, response["response"].clone());
    result.is_error = !matches!(result.content["error"], Value::Null | Value::Bool(false))
        || result.content["isError"] == true;
    Receipt::new(if result.is_error { CallStatus::Error } else { CallStatus::Returned }, result)
}

pub(super) fn finish(event: &Value) -> Finish {
    match text(&event["finish_reason"]) {
        "MAX_TOKENS" => Finish::Length,
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => {
            Finish::ContentFilter
        }
        _ => Finish::Stop,
    }
}

pub(super) fn usage(event: &Value) -> Option<Usage> {
    let counts = event["usage_metadata"].as_object()?;
    let count = |name| counts.get(name).and_then(Value::as_u64).unwrap_or(0);
    let input = count("prompt_token_count");
    // Providers differ on whether the candidates include the thoughts, but the total has both.
    let output =
        count("total_token_count").saturating_sub(input).max(count("candidates_token_count"));
    let mut usage = Usage::new(input, output);
    usage.cached_tokens = count("cached_content_token_count");
    Some(usage)
}
