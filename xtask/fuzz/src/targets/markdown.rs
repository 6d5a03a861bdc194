//! A model's reply for the terminal. Its first byte is the width.

use anyhow::{Result, ensure};

use crate::borrowed::show::{markdown::render, style::is_unsafe};

pub(crate) fn check(input: &[u8]) -> Result<()> {
    let [width, reply @ ..] = input else { return Ok(()) };
    let reply = String::from_utf8_lossy(reply);
    for has_colour in [false, true] {
        let rendered = render(&reply, usize::from(*width).max(1), has_colour);
        ensure!(rendered.settled <= rendered.lines.len(), "more lines are settled than there are");
        for line in rendered.lines.iter().map(ToString::to_string) {
            let moves_the_cursor = |c| is_unsafe(c) || c == '\n' || c == '\t';
            ensure!(!line.contains(moves_the_cursor), "a line is not plain text: {line:?}");
        }
    }
    Ok(())
}
