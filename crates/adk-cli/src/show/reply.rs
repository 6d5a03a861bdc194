//! A reply that is rendered as it streams. Its last block stays in the footer while it can change.

use super::{line::Line, markdown::render, screen};

/// Longer lines of prose are hard to read.
const WIDEST: usize = 120;

pub(super) struct Streamed {
    text: String,
    /// This is kept when the terminal is resized, because `printed` counts lines of this width.
    width: usize,
    printed: usize,
    /// The lines after those, and how much of the text they show.
    unsettled: (Vec<Line>, usize),
}

impl Streamed {
    pub(super) fn new() -> Self {
        let width = screen::width().min(WIDEST);
        Self { text: String::new(), width, printed: 0, unsettled: Default::default() }
    }

    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Returns the lines that have become final since the last call.
    pub(super) fn settle(&mut self) -> Vec<Line> {
        let (has_colour, seen) = (screen::has_colour(), self.unsettled.1);
        if seen == self.text.len() {
            return Vec::new();
        }
        let mut settled = Vec::new();
        if let Some(end) = self.text[seen..].rfind('\n') {
            let whole_lines = render(&self.text[..=seen + end], self.width, has_colour);
            settled
                .extend(whole_lines.lines.into_iter().take(whole_lines.settled).skip(self.printed));
            self.printed += settled.len();
        }
        self.unsettled = (self.rest(), self.text.len());
        settled
    }

    /// Returns the lines that followed those at the last call of `settle`.
    pub(super) fn unsettled(&self) -> &[Line] {
        &self.unsettled.0
    }

    /// Returns all the lines that `settle` has not.
    pub(super) fn rest(&self) -> Vec<Line> {
        let all = render(&self.text, self.width, screen::has_colour()).lines;
        all.into_iter().skip(self.printed).collect()
    }
}
