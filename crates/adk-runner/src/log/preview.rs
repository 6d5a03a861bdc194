//! The first lines of a text file, for a model that is not sent the file itself.

use adk_core::File;
use adk_internal::{Decoded, decode};

use crate::text::excerpt;

const LINES: usize = 10;
const LINE_CHARS: usize = 400;
const CHARS: usize = 1_500;

/// Sets the preview of a file that holds its bytes, if they are text.
pub(crate) fn add_preview(file: &mut File) {
    if let Some(content) = file.content() {
        file.preview = preview(file, content);
    }
}

/// Returns the preview of a file whose bytes begin with `content`.
pub(crate) fn preview(file: &File, content: &[u8]) -> Option<String> {
    let Decoded { text, is_utf16, .. } = decode(&content[..content.len().min(64 << 10)]);
    if file.is_media() || text.is_empty() || text.contains('\0') {
        return None;
    }
    let text = text.replace("\r\n", "\n");
    let lines =
        text.split_terminator(['\n', '\r']).take(LINES).map(|line| excerpt(line, LINE_CHARS));
    let lines = excerpt(&lines.collect::<Vec<_>>().join("\n"), CHARS).into_owned();
    let is_whole = content.len() as u64 == file.size();
    // The model writes the code that opens the file, so it is told what would trip that code up.
    let note = if is_utf16 {
        "[It is UTF-16.]\n"
    } else if str::from_utf8(content).is_err_and(|error| error.error_len().is_some() || is_whole) {
        "[It is not UTF-8. \u{fffd} stands for a byte of another encoding.]\n"
    } else if content.starts_with("\u{feff}".as_bytes()) {
        "[It is UTF-8 with a byte order mark.]\n"
    } else {
        ""
    };
    Some(format!("{note}{lines}"))
}
