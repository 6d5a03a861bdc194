//! Recognises a request that is too long, however a server words it.

use adk_core::ModelError;

use super::Complaint;

const KINDS: [&str; 2] = ["exceed_context_size_error", "context_length_exceeded"];

const PHRASES: [&str; 13] = [
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "model's context length",
    "exceeds the context",
    "exceeds the available context",
    "exceed context limit",
    "contextwindowexceeded",
    "prompt is too long",
    "input is too long",
    "input tokens exceed",
    "input token count",
    "reduce the length of the messages",
];

/// The words that come just before the request's size.
const BEFORE_SIZE: [&str; 13] = [
    "resulted in",
    "you requested",
    "you passed",
    "request has",
    "request contains",
    "prompt contains",
    "prompt is too long",
    "context limit",
    "token count",
    "prompt (length",
    "prompt length (",
    "request (",
    "input (",
];

/// The words that come just before the limit.
const BEFORE_LIMIT: [&str; 9] = [
    "context length",
    "context size",
    "model length",
    "maximum prompt length",
    "configured limit",
    "tokens allowed",
    "for model with",
    "> ",
    "limit is",
];

/// `requested` is the limit that the request asked the server to enforce.
pub(super) fn overflow(complaint: &Complaint, requested: Option<u64>) -> Option<ModelError> {
    let field = |name: &str| complaint.fields[name].as_u64();
    if let Some(tokens) = field("input_tokens") {
        let limit = field("input_token_limit").or(requested);
        return Some(ModelError::ContextOverflow { tokens: Some(tokens), limit });
    }
    let text = complaint.message.to_lowercase();
    if !complaint.is(&KINDS) && !PHRASES.iter().any(|phrase| text.contains(phrase)) {
        return None;
    }
    // vLLM also says "you requested" of the output alone.
    let sizes = BEFORE_SIZE.iter().filter_map(|words| number_after(&text, words));
    let limit = || BEFORE_LIMIT.iter().find_map(|words| number_after(&text, words));
    Some(ModelError::ContextOverflow {
        tokens: field("n_prompt_tokens").or(sizes.max()),
        limit: field("n_ctx").or_else(limit),
    })
}

/// Returns a number that starts within a word or two of `words`, and does not count output.
fn number_after(text: &str, words: &str) -> Option<u64> {
    text.match_indices(words).find_map(|(at, _)| {
        let rest = &text[at + words.len()..];
        let rest = &rest[rest.bytes().take(12).position(|byte| byte.is_ascii_digit())?..];
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let number = rest[..rest.len() - after.len()].replace(',', "").parse().ok();
        number.filter(|_| !after.starts_with(" output"))
    })
}
