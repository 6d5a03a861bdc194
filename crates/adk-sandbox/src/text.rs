//! Bounds on text that comes out of a sandbox.

/// Cuts `text` to at most `limit` bytes between characters, and tells whether anything was cut.
pub(crate) fn cut(text: &mut String, limit: usize) -> bool {
    let too_long = text.len() > limit;
    text.truncate(text.floor_char_boundary(limit));
    too_long
}

/// Returns the start of `text` as one line that is safe to print on a terminal.
pub(crate) fn line(text: &str) -> String {
    text.trim().chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
