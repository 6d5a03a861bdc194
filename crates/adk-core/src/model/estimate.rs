//! Token counts without a tokenizer. They err on the high side for ordinary text.

use crate::{File, Part, ToolSpec};

/// A chat template's markers around one message, call or result.
const FRAME: u64 = 8;
/// Providers scale pictures down to about this much.
const IMAGE: u64 = 1_600;
/// A second of compressed sound has about 16,000 bytes and takes about 32 tokens.
const MEDIA_BYTES_PER_TOKEN: u64 = 500;

/// Many tokenizers spend a token on every digit and most punctuation, a token on every three to
/// four letters, and up to a token on every byte of a rare script.
pub fn text(text: &str) -> u64 {
    let twelfths = text.bytes().map(|byte| match byte {
        b'a'..=b'z' | b' ' => 4,
        b'A'..=b'Z' | 0x80.. => 8,
        _ => 12,
    });
    twelfths.sum::<u64>().div_ceil(12)
}

pub(crate) fn parts(parts: &[Part]) -> u64 {
    let sizes = parts.iter().map(|part| match part {
        Part::Text(words) | Part::Reasoning(words) => text(words),
        Part::Image(_) => IMAGE,
        Part::Call(call) => 3 * FRAME + text(&call.name) + text(&call.arguments),
        Part::Result(result) => {
            let files: u64 = result.files.iter().map(file).sum();
            3 * FRAME + text(&result.text()) + IMAGE * result.images.len() as u64 + files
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
        None => file.preview.as_deref().map_or(0, text),
    };
    4 * FRAME + text(file.name()) + shown
}

pub(crate) fn tool(spec: &ToolSpec) -> u64 {
    3 * FRAME + text(&spec.name) + text(&spec.description) + text(&spec.schema.to_string())
}

/// A template's own words: its default system prompt, and its lesson on calling tools.
pub(crate) fn template(has_tools: bool) -> u64 {
    if has_tools { 128 } else { 32 }
}

/// Errs low, for noticing a prompt that was cut: a word is at least a token,
/// and so are twelve bytes without a space, unless they only repeat, as rules and padding do.
pub fn fewest_tokens(text: &str) -> u64 {
    let words = text.split_ascii_whitespace().map(|word| {
        let changes = word.as_bytes().windows(2).filter(|pair| pair[0] != pair[1]).count();
        1 + changes as u64 / 12
    });
    words.sum()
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
