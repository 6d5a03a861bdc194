//! Puts calls and their results into words.

use adk_core::{
    ToolCall, ToolResult,
    event::{CallStatus, Receipt},
    model::Usage,
};
use serde_json::Value;

use super::{fields::Fields, style::Tone, terminal::one_line};

/// How much of a call or a result is shown.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    Brief,
    Whole,
}

const BRIEF_LINES: usize = 20;
const BRIEF_CHARS: usize = 2_000;

/// Gives the tokens, and their cost where it is known.
pub(crate) fn usage(usage: Usage) -> Option<String> {
    let tokens = format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    (usage.total() > 0).then(|| match usage.cost {
        Some(cost) => format!("{tokens} · {cost}"),
        None => tokens,
    })
}

/// Gives a number with its noun, in the plural if need be.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names the tool and the call, with each argument on lines of its own.
pub(crate) fn call(call: &ToolCall, detail: Detail) -> String {
    format!("{} [{}]{}", one_line(&call.name), call.id, block(&arguments(call), detail))
}

/// Returns a call's arguments, as text if they are not JSON.
pub(crate) fn arguments(call: &ToolCall) -> Value {
    call.parsed_arguments().unwrap_or_else(|_| call.arguments.as_str().into())
}

/// Says how a call ended, in words that follow its name.
pub(super) fn state(receipt: &Receipt) -> (Tone, String) {
    match receipt.status {
        _ if receipt.uncertain => (Tone::Error, "is UNCERTAIN".into()),
        _ if receipt.in_doubt() => (Tone::Error, "is UNVERIFIED".into()),
        _ if receipt.replay_of.is_some() => (Tone::Warning, "had already run".into()),
        CallStatus::Returned => (Tone::Quiet, "returned".into()),
        CallStatus::Error => (Tone::Warning, "failed".into()),
        status => (Tone::Warning, format!("was {status}")),
    }
}

pub(super) fn receipt(receipt: &Receipt, detail: Detail) -> (Tone, String) {
    let ((tone, state), result) = (state(receipt), &receipt.result);
    let mut text = format!("← {} [{}] {state}", one_line(&result.name), result.call);
    text += &block(&result.content, detail);
    let shown = if let Detail::Brief = detail { BRIEF_LINES } else { usize::MAX };
    text.extend(attachments(result).take(shown).map(|line| format!("\n    {line}")));
    (tone, text)
}

/// Names the pictures and files of a result, except those that its text names.
pub(super) fn attachments(result: &ToolResult) -> impl Iterator<Item = String> {
    // A picture that is a file too is among both.
    let saved = result.files.iter().filter(|file| file.media_type().starts_with("image/")).count();
    let pictures = result.images.iter().skip(saved);
    let text = if result.files.is_empty() { String::new() } else { result.text().into() };
    let files = result.files.iter().filter(move |file| !text.contains(file.name()));
    let pictures = pictures.map(|image| format!("[{}]", one_line(&image.media_type)));
    pictures.chain(files.map(|file| format!("[file: {file}]")))
}

/// Returns indented lines, so that a tool's text can never pass for a line of our own.
pub(super) fn block(value: &Value, detail: Detail) -> String {
    let is_brief = matches!(detail, Detail::Brief);
    let fields = Fields::of(value, is_brief.then_some(BRIEF_LINES));
    let mut text: String = fields.indented().iter().map(|line| format!("\n{line}")).collect();
    let end = text.char_indices().nth(BRIEF_CHARS).filter(|_| is_brief).map(|(end, _)| end);
    if end.is_some() || fields.more > 0 {
        text.truncate(end.unwrap_or(text.len()));
        text += "\n    … `adk sessions show` has the rest";
    }
    text
}
