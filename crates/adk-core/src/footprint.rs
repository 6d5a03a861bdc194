//! Estimates of the memory that values hold, by which caches are bounded.

use serde_json::Value;

use crate::{File, Part, ToolResult};

/// What an entry of a JSON object takes beside its value and the text of its key.
const ENTRY_BYTES: usize = 48;

pub(crate) fn part_bytes(part: &Part) -> usize {
    size_of::<Part>()
        + match part {
            Part::Text(text) | Part::Reasoning(text) => text.len(),
            Part::Image(image) => image.base64.len(),
            Part::Call(call) => call.arguments.len(),
            Part::Result(result) => result_bytes(result),
            Part::Opaque(opaque) => value_bytes(&opaque.data),
            Part::File(file) => file_bytes(file),
        }
}

/// Estimates the memory that a result holds.
pub(crate) fn result_bytes(result: &ToolResult) -> usize {
    let images: usize = result.images.iter().map(|image| image.base64.len()).sum();
    let files: usize = result.files.iter().map(file_bytes).sum();
    value_bytes(&result.content) + images + files
}

fn file_bytes(file: &File) -> usize {
    let preview = file.preview.as_ref().map_or(0, String::len);
    size_of::<File>() + preview + file.content().map_or(0, |bytes| bytes.len())
}

fn value_bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(value_bytes).sum(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| ENTRY_BYTES + key.len() + value_bytes(value)).sum()
            }
            _ => 0,
        }
}
