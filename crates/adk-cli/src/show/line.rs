//! A line of styled text. Whatever is put into one is cleaned, so its styles are its only codes.

use std::fmt;

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::style::clean;

#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Vec<(Style, String)>);

impl Line {
    pub(crate) fn new(style: impl Into<Style>, text: &str) -> Self {
        Self::default().and(style, text)
    }

    pub(crate) fn spaces(count: usize) -> Self {
        Self::new(Style::new(), &" ".repeat(count))
    }

    pub(crate) fn and(mut self, style: impl Into<Style>, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub(crate) fn push(&mut self, style: impl Into<Style>, text: &str) {
        self.push_clean(style.into(), &clean(text).replace('\t', "    ").replace('\n', " "));
    }

    fn push_clean(&mut self, style: Style, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, so_far)) if *last == style => so_far.push_str(text),
            _ => self.0.push((style, text.into())),
        }
    }

    pub(crate) fn then(mut self, other: &Self) -> Self {
        for (style, text) in &other.0 {
            self.push_clean(*style, text);
        }
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the columns that the line takes.
    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub(crate) fn painted(&self, has_colour: bool) -> String {
        if !has_colour {
            return self.to_string();
        }
        self.0.iter().map(|(style, text)| format!("{style}{text}{style:#}")).collect()
    }

    /// Returns the line, or as much of it as fits with an ellipsis.
    pub(crate) fn cut(&self, width: usize) -> Self {
        if self.width() <= width {
            return self.clone();
        }
        let cells: Vec<_> = self.cells().take(width).collect();
        let kept = &cells[..fitting(&cells, width.saturating_sub(1))];
        Self::of_cells(0, kept).and(Style::new().dimmed(), "…")
    }

    /// Breaks the line between words where it can. The lines after the first are indented by `hang`.
    pub(crate) fn wrap(&self, width: usize, hang: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self.clone()];
        }
        let cells: Vec<_> = self.cells().collect();
        let (mut lines, mut rest) = (Vec::new(), &cells[..]);
        while !rest.is_empty() {
            let indent = if lines.is_empty() { 0 } else { hang.min(width / 2) };
            let fits = fitting(rest, width - indent).max(1);
            let margin = rest[..fits].iter().take_while(|(_, text)| *text == " ").count();
            // Chinese and Japanese have no spaces, and may be broken after any wide character.
            let may_break = |at: &usize| rest[*at].1 == " " || rest[at - 1].1.width() > 1;
            let earliest = margin + 1 + (fits - margin) / 4;
            let end = match fits == rest.len() {
                true => fits,
                false => (earliest..=fits).rev().find(may_break).unwrap_or(fits),
            };
            lines.push(Self::of_cells(indent, &rest[..end]));
            rest = &rest[end..];
            if rest.first().is_some_and(|(_, text)| *text == " ") {
                rest = &rest[1..];
            }
        }
        lines
    }

    /// Wraps the line so that what continues it stands further in than it does.
    pub(crate) fn wrap_indented(&self, width: usize) -> Vec<Self> {
        let margin = self.cells().take_while(|(_, text)| *text == " ").count();
        self.wrap(width, margin + 2)
    }

    fn cells(&self) -> impl Iterator<Item = (Style, &str)> {
        self.0.iter().flat_map(|(style, text)| text.graphemes(true).map(|cell| (*style, cell)))
    }

    fn of_cells(indent: usize, cells: &[(Style, &str)]) -> Self {
        let mut line = Self::spaces(indent);
        for (style, text) in cells {
            line.push_clean(*style, text);
        }
        line
    }
}

/// Returns how many of these cells fit.
fn fitting(cells: &[(Style, &str)], width: usize) -> usize {
    let mut taken = 0;
    let fits = |(_, text): &&(Style, &str)| {
        taken += text.width();
        taken <= width
    };
    cells.iter().take_while(fits).count()
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}
