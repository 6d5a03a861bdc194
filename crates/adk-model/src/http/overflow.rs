//! Recognises a request that is too long, however a server words it.

use adk_core::ModelError;

use super::Complaint;

const KINDS: [&str; 3] =
    ["exceed_context_size_error", "context_length_exceeded", "model_max_prompt_tokens_exceeded"];

/// Words that mean an overflow by themselves.
const PHRASES: [&str; 15] = [
    "range of input length",
    "prompt exceeds",
    "`inputs` must have less than",
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "model's context length",
    "contextwindowexceeded",
    "input tokens exceed",
    "input token count",
    "reduce the length of the messages",
    "trying to keep the first",
    "tokens to keep from the initial prompt",
    "exceeded model token limit",
    "`inputs` tokens + `max_new_tokens`",
];

/// Any other wording names what is measured, and says that there is too much of it.
const MEASURES: [&str; 13] = [
    "tokens in the prompt",
    "context length",
    "context size",
    "context window",
    "context limit",
    "the context",
    "available context",
    "prompt is",
    "prompt too",
    "prompt length",
    "prompt token",
    "input is",
    "input length",
];
const EXCESSES: [&str; 7] =
    ["exceed", "too long", "too large", "longer than", "greater than", "overflow", "not enough"];

/// The words that come just before the request's size.
const BEFORE_SIZE: [&str; 16] = [
    "keep the first",
    "n_keep:",
    "(requested:",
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
const BEFORE_LIMIT: [&str; 13] = [
    "n_ctx:",
    "context window",
    "token limit",
    "the limit of",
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
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    // A timeout in Go is "context deadline exceeded".
    let says_so = mentions(&MEASURES) && mentions(&EXCESSES) && !text.contains("deadline");
    if !complaint.is(&KINDS) && !mentions(&PHRASES) && !says_so {
        return None;
    }
    // Leaving history out would not help a limit on output that is too high in itself.
    let is_about_output = mentions(&["max_tokens", "max_completion_tokens", "max_output_tokens"]);
    if is_about_output && !mentions(&["input", "prompt", "messages"]) {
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

/// Recognises a request that is larger than a whole minute's allowance, as Groq and OpenAI word it.
/// No wait would help.
pub(super) fn never_fits(complaint: &Complaint) -> Option<ModelError> {
    let text = complaint.message.to_lowercase();
    let (_, counts) = text.split_once("request too large")?.1.split_once("tokens per min")?;
    let (limit, tokens) = (number_after(counts, "limit"), number_after(counts, "requested"));
    Some(ModelError::ContextOverflow { tokens, limit })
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
