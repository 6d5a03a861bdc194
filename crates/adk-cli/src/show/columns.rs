//! Lays out a table in the width that there is.

use pulldown_cmark::Alignment;
use unicode_width::UnicodeWidthStr;

use super::{line::Line, style::Tone};

const GAP: usize = 2;
/// A column of prose is not made narrower than this.
const NARROWEST: usize = 14;
/// A word that is longer than this may be broken.
const LONGEST_WORD: usize = 40;

#[derive(Default)]
pub(crate) struct Table {
    /// This is empty for a table without a heading.
    pub(crate) heading: Vec<Line>,
    pub(crate) rows: Vec<Vec<Line>>,
    pub(crate) alignments: Vec<Alignment>,
}

impl Table {
    pub(crate) fn with_heading(names: &[&str]) -> Self {
        let heading = names.iter().map(|name| Line::new(Tone::Strong, name)).collect();
        Self { heading, ..Self::default() }
    }

    /// Wraps the widest cells. Where that is not enough, each cell gets a line of its own.
    pub(crate) fn lines(&self, width: usize) -> Vec<Line> {
        let Some(widths) = self.widths(width) else { return self.stacked(width) };
        let mut lines = Vec::new();
        if !self.heading.is_empty() {
            lines.extend(self.row(&self.heading, &widths));
            let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            lines.push(Line::new(Tone::Quiet, &rules.join(&" ".repeat(GAP))));
        }
        lines.extend(self.rows.iter().flat_map(|row| self.row(row, &widths)));
        lines
    }

    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let all = || self.rows.iter().chain([&self.heading]);
        let count = all().map(Vec::len).max()?;
        let (mut widths, mut least) = (vec![0; count], vec![0; count]);
        for (column, cell) in all().flat_map(|row| row.iter().enumerate()) {
            let word = cell.to_string().split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0);
            let needed = word.clamp(NARROWEST, LONGEST_WORD).min(cell.width());
            widths[column] = widths[column].max(cell.width().min(width));
            least[column] = least[column].max(needed);
        }
        while widths.iter().sum::<usize>() + GAP * count.saturating_sub(1) > width {
            let can_shrink = (0..count).filter(|column| widths[*column] > least[*column]);
            let widest = can_shrink.max_by_key(|column| widths[*column])?;
            widths[widest] -= 1;
        }
        Some(widths)
    }

    fn row(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
        let cells: Vec<_> =
            cells.iter().zip(widths).map(|(it, width)| it.wrap(*width, 0)).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        let line_at = |index: usize| {
            let (mut line, mut start) = (Line::default(), 0);
            for (column, (cell, width)) in cells.iter().zip(widths).enumerate() {
                if let Some(part) = cell.get(index).filter(|part| !part.is_empty()) {
                    let spare = width.saturating_sub(part.width());
                    let before = match self.alignments.get(column) {
                        Some(Alignment::Right) => spare,
                        Some(Alignment::Center) => spare / 2,
                        _ => 0,
                    };
                    let gap = Line::spaces((start + before).saturating_sub(line.width()));
                    line = line.then(&gap).then(part);
                }
                start += width + GAP;
            }
            line
        };
        (0..height).map(line_at).collect()
    }

    fn stacked(&self, width: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        for row in &self.rows {
            for (column, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
                let mut line = Line::spaces(if column == 0 { 0 } else { 2 });
                if let Some(name) = self.heading.get(column).filter(|name| !name.is_empty()) {
                    line.push(Tone::Quiet, &format!("{name}: "));
                }
                lines.extend(
                    line.then(cell).wrap(width, if self.heading.is_empty() { 2 } else { 4 }),
                );
            }
        }
        if self.rows.is_empty() {
            lines.extend(self.heading.iter().flat_map(|name| name.wrap(width, 2)));
        }
        lines
    }
}
