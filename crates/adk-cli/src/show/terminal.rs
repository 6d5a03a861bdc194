//! The only way to standard output and standard error. No control character gets through.

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, IsTerminal, Write},
    sync::OnceLock,
};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::failure::Failure;

/// The first failure to write to standard output.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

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

impl Tone {
    fn paint(self, text: &str, stream: &impl IsTerminal) -> String {
        let wanted = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let style = match self {
            _ if !wanted || !stream.is_terminal() => Style::new(),
            Self::Plain => Style::new(),
            Self::Quiet => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
            Self::Call => AnsiColor::Cyan.on_default(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Error => AnsiColor::Red.on_default(),
        };
        format!("{style}{}{style:#}\n", clean(text))
    }
}

/// Tells whether a character would move the cursor, command the terminal or reorder the line.
fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out unsafe characters. A carriage return is dropped, since it usually ends a line.
fn clean(text: &str) -> Cow<'_, str> {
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

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn write_out(text: &str) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        let _ = OUTPUT_ERROR.set(error);
    }
}

/// Writes text to standard output.
pub(crate) fn out(text: &str) {
    write_out(&clean(text));
}

/// Writes a line to standard output.
pub(crate) fn line(tone: Tone, text: &str) {
    write_out(&tone.paint(text, &io::stdout()));
}

/// Writes a line to standard error.
pub(crate) fn note(tone: Tone, text: &str) {
    let _ = io::stderr().write_all(tone.paint(text, &io::stderr()).as_bytes());
}

/// Writes a value to standard output as a line of JSON.
pub(crate) fn json(value: &impl Serialize) {
    json_text(&serde_json::to_string(value).unwrap_or_default());
}

/// Writes a line that is JSON already. Unsafe characters are escaped, so nothing is lost.
pub(crate) fn json_text(json: &str) {
    let mut line = String::new();
    for c in json.chars() {
        if is_unsafe(c) {
            let _ = write!(line, "\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    write_out(&(line + "\n"));
}

/// Passes each line that is written to it to [`json_text`].
#[derive(Default)]
pub(crate) struct JsonLines(Vec<u8>);

impl Write for JsonLines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.0.extend_from_slice(piece);
            if let Some(line) = self.0.strip_suffix(b"\n") {
                json_text(String::from_utf8_lossy(line).trim_end_matches('\r'));
                self.0.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes rows in columns. The first row is the heading.
pub(crate) fn table<const N: usize>(rows: &[[String; N]]) {
    let cell = |text: &str| clean(&one_line(text)).into_owned();
    let width = |column: usize| rows.iter().map(|row| cell(&row[column]).chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(widths).map(|(text, width)| format!("{:width$}  ", cell(text)));
        let tone = if index == 0 { Tone::Strong } else { Tone::Plain };
        line(tone, cells.collect::<String>().trim_end());
    }
}

/// Fails if output was lost. A reader that closed the pipe has had all that it wanted.
pub(crate) fn check_output() -> Result<(), Failure> {
    match OUTPUT_ERROR.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        Some(error) => Err(Failure::failed(format!("cannot write to standard output: {error}"))),
        None => Ok(()),
    }
}
