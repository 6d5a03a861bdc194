//! How text may look, and which characters may reach a terminal.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Quiet,
    Strong,
    Call,
    Good,
    Warning,
    Error,
}

impl From<Tone> for Style {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Plain => Self::new(),
            Tone::Quiet => Self::new().dimmed(),
            Tone::Strong => Self::new().bold(),
            Tone::Call => AnsiColor::Cyan.on_default(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Error => AnsiColor::Red.on_default(),
        }
    }
}

/// Tells whether a character would move the cursor, command the terminal or reorder the line.
pub(crate) fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out unsafe characters. A carriage return is dropped, since it usually ends a line.
pub(crate) fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spelled = text.chars().filter(|c| *c != '\r').fold(String::new(), |mut all, c| {
        if is_unsafe(c) {
            all.extend(c.escape_unicode())
        } else {
            all.push(c)
        }
        all
    });
    spelled.into()
}
