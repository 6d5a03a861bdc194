//! Cuts text to a length, and marks results with notices.

use std::borrow::Cow;

use adk_internal::estimated_tokens;
use serde_json::{Map, Value};

/// Returns the byte offset after `chars` characters, unless the text has no more than that.
fn offset(text: &str, chars: usize) -> Option<usize> {
    (text.len() > chars).then(|| text.char_indices().nth(chars))?.map(|(offset, _)| offset)
}

/// Returns the first `chars` characters.
pub(crate) fn head(text: &str, chars: usize) -> &str {
    &text[..offset(text, chars).unwrap_or(text.len())]
}

/// Returns the last `chars` characters.
pub(crate) fn tail(text: &str, chars: usize) -> &str {
    let start = text.char_indices().rev().take(chars).last();
    &text[start.map_or(text.len(), |(start, _)| start)..]
}

/// Returns the longest start of `text` that is estimated at no more than `tokens`.
pub(crate) fn within(text: &str, tokens: u64) -> &str {
    let mut end = text.len().min((tokens as usize).saturating_mul(3));
    loop {
        let start = &text[..text.floor_char_boundary(end)];
        match estimated_tokens(start) {
            size if size <= tokens => return start,
            size => end = (start.len() as u64 * tokens / size) as usize,
        }
    }
}

/// Returns `chars` characters from both ends around a notice, or nothing if the text has no more.
pub(crate) fn head_and_tail(text: &str, chars: usize) -> Option<String> {
    let hidden = text.chars().count().checked_sub(chars).filter(|hidden| *hidden > 0)?;
    let (head, tail) = (head(text, chars / 2), tail(text, chars - chars / 2));
    Some(format!("{head}\n[{hidden} characters are not shown]\n{tail}"))
}

/// Shortens a quotation inside a message.
pub(crate) fn excerpt(text: &str, chars: usize) -> Cow<'_, str> {
    offset(text, chars).map_or(text.into(), |end| format!("{}…", &text[..end]).into())
}

/// Puts a field first in a result, where no cut removes it. Nothing of the result is replaced.
pub(crate) fn annotate(content: &mut Value, key: &str, notice: impl Into<Value>) {
    let mut fields = Map::from_iter([(key.to_owned(), notice.into())]);
    match content.take() {
        Value::Object(own) if !own.contains_key(key) => fields.extend(own),
        other => drop(fields.insert("result".into(), other)),
    }
    *content = Value::Object(fields);
}

/// Returns about how many bytes a value takes as JSON.
pub(crate) fn json_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(json_size).sum::<usize>() + 3,
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| key.len() + 3 + json_size(value)).sum::<usize>() + 3
        }
        _ => 5,
    }
}

/// Returns how many of the first lines have to go, for the rest to fit in these estimated tokens.
pub(crate) fn lines_beyond(lines: &[String], tokens: u64) -> usize {
    let mut total = 0;
    let last_to_go = lines.iter().rposition(|line| {
        total += estimated_tokens(line);
        total > tokens
    });
    last_to_go.map_or(0, |index| index + 1)
}

/// Tells whether a value may go into the state: at most 32 MiB, and nested at most 100 deep.
pub(crate) fn is_storable(value: &Value) -> bool {
    !adk_core::json::too_deep(value) && json_size(value) <= 32 << 20
}
