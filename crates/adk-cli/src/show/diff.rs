//! Shows the difference between two texts.

use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};

use super::{line::Line, style::Tone};

/// After this, the difference is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(300);

/// Which of the unchanged lines are shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    All,
    /// Three on each side of a change, under their number.
    Near,
    Nothing,
}

pub(super) fn lines(old: &str, new: &str, context: Context) -> Vec<Line> {
    // A line that is added to a fragment would otherwise seem to change the one before it.
    let end = if old.ends_with('\n') || new.ends_with('\n') { "" } else { "\n" };
    let whole = |text: &str| if text.is_empty() { String::new() } else { format!("{text}{end}") };
    let (old, new) = (whole(old), whole(new));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old.as_str(), new.as_str());
    let groups = match context {
        Context::All => vec![diff.ops().to_vec()],
        Context::Near => diff.grouped_ops(3),
        Context::Nothing => diff.grouped_ops(0),
    };

    let mut lines = Vec::new();
    for group in groups {
        if let Some(first) = group.first().filter(|_| context == Context::Near) {
            lines.push(Line::new(Tone::Quiet, &format!("at line {}", first.old_range().start + 1)));
        }
        for change in group.iter().flat_map(|operation| diff.iter_inline_changes(operation)) {
            let (sign, tone) = match change.tag() {
                ChangeTag::Delete => ("- ", Tone::Error),
                ChangeTag::Insert => ("+ ", Tone::Good),
                ChangeTag::Equal => ("  ", Tone::Plain),
            };
            let (mut line, style) = (Line::new(tone, sign), Style::from(tone));
            for (is_changed, text) in change.values() {
                let style = if *is_changed { style.bold().underline() } else { style };
                line.push(style, text.trim_end_matches('\n'));
            }
            if change.missing_newline() && change.tag() != ChangeTag::Equal {
                line.push(Tone::Quiet, "  (no line end)");
            }
            lines.push(line);
        }
    }
    lines
}

/// Returns the tone of each line of a text, which shows the changes if it is a patch.
pub(super) fn tones(text: &str) -> impl Fn(&str) -> Tone {
    let is_patch = text.starts_with("@@") || text.contains("\n@@");
    move |line| match line.as_bytes().first() {
        Some(b'+') if is_patch => Tone::Good,
        Some(b'-') if is_patch => Tone::Error,
        _ => Tone::Plain,
    }
}
