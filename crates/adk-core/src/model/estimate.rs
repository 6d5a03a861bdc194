//! Token counts without a tokenizer. They err on the high side for ordinary text.

use adk_internal::{estimated_tokens, fewest_tokens};

use crate::{File, Part, ToolSpec};

/// A chat template's markers around one message, call or result.
const FRAME: u64 = 8;
/// Providers scale pictures down to about this much.
const IMAGE: u64 = 1_600;
/// A second of compressed sound has about 16,000 bytes and takes about 32 tokens.
const MEDIA_BYTES_PER_TOKEN: u64 = 500;

pub(crate) fn parts(parts: &[Part]) -> u64 {
    let sizes = parts.iter().map(|part| match part {
        Part::Text(words) | Part::Reasoning(words) => estimated_tokens(words),
        Part::Image(_) => IMAGE,
        Part::Call(call) => {
            3 * FRAME + estimated_tokens(&call.name) + estimated_tokens(&call.arguments)
        }
        Part::Result(result) => {
            let files: u64 = result.files.iter().map(file).sum();
            3 * FRAME
                + estimated_tokens(&result.text())
                + IMAGE * result.images.len() as u64
                + files
        }
        Part::Opaque(_) => 0,
        Part::File(attached) => file(attached),
    });
    FRAME + sizes.sum::<u64>()
}

/// Pages and seconds are not counted, so a PDF or a sound that is sent whole goes by its size.
fn file(file: &File) -> u64 {
    let shown = match file.content() {
        Some(content) => IMAGE + content.len() as u64 / MEDIA_BYTES_PER_TOKEN,
        None if file.is_media() => IMAGE,
        None => file.preview.as_deref().map_or(0, estimated_tokens),
    };
    4 * FRAME + estimated_tokens(file.name()) + shown
}

pub(crate) fn tool(spec: &ToolSpec) -> u64 {
    3 * FRAME
        + estimated_tokens(&spec.name)
        + estimated_tokens(&spec.description)
        + estimated_tokens(&spec.schema.to_string())
}

/// A template's own words: its default system prompt, and its lesson on calling tools.
pub(crate) fn template(has_tools: bool) -> u64 {
    if has_tools { 128 } else { 32 }
}

/// Reasoning is left out, because many templates drop it.
pub(crate) fn fewest_in(parts: &[Part]) -> u64 {
    let each = parts.iter().map(|part| match part {
        Part::Text(text) => fewest_tokens(text),
        Part::Call(call) => fewest_tokens(call.replayed_arguments()),
        Part::Result(result) => fewest_tokens(&result.text()),
        _ => 0,
    });
    each.sum()
}
