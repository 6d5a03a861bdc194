//! A model's reply for the terminal. Its first byte is the width.

use anyhow::{Result, ensure};

use crate::borrowed::show::{markdown::render, style::is_unsafe};

pub(crate) fn check(input: &[u8]) -> Result<()> {
    let [width, reply @ ..] = input else { return Ok(()) };
    let (width, reply) = (usize::from(*width).max(1), String::from_utf8_lossy(reply));
    for has_colour in [false, true] {
        let rendered = render(&reply, width, has_colour);
        ensure!(rendered.settled <= rendered.lines.len(), "more lines are settled than there are");
        for line in &rendered.lines {
            let text = line.to_string();
            let moves_the_cursor = |c| is_unsafe(c) || c == '\n' || c == '\t';
            ensure!(!text.contains(moves_the_cursor), "a line is not plain text: {text:?}");
            // The terminal gets each line wrapped once more, and must be shown all of it.
            let rows: String = line.wrap_indented(width).iter().map(ToString::to_string).collect();
            ensure!(rows.replace(' ', "") == text.replace(' ', ""), "{text:?} became {rows:?}");
        }
    }
    Ok(())
}
