//! The only way to standard output and standard error. No control character gets through.

use std::{
    fmt::Write as _,
    io::{self, IsTerminal, Write},
    sync::OnceLock,
};

use anstyle::Style;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::{
    footer,
    line::Line,
    screen::{has_colour, width},
    style::{Tone, clean, is_unsafe},
};
use crate::failure::Failure;

/// The first failure to write to standard output.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

impl Tone {
    fn paint(self, text: &str, stream: &impl IsTerminal) -> String {
        let style = if stream.is_terminal() && has_colour() { self.into() } else { Style::new() };
        format!("{style}{}{style:#}\n", clean(text))
    }
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn write_out(text: &str) {
    let write = || io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
    if let Err(error) = footer::above(write) {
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
    write_err(&tone.paint(text, &io::stderr()));
}

/// Writes prose to standard error, which a terminal gets broken between words.
pub(crate) fn say(tone: Tone, text: &str) {
    let width = if io::stderr().is_terminal() { width() } else { usize::MAX };
    let lines = text.split('\n').flat_map(|line| Line::new(tone, line).wrap(width, 0));
    show(&lines.collect::<Vec<_>>());
}

/// Writes lines to standard error. On a terminal, what is too long goes on further in.
pub(crate) fn show(lines: &[Line]) {
    let is_terminal = io::stderr().is_terminal();
    let (width, has_colour) =
        if is_terminal { (width(), has_colour()) } else { (usize::MAX, false) };
    let rows = lines.iter().flat_map(|line| line.wrap_indented(width));
    write_err(&rows.map(|row| row.painted(has_colour) + "\n").collect::<String>());
}

fn write_err(text: &str) {
    let _ = footer::above(|| io::stderr().write_all(text.as_bytes()));
}

/// Writes a value to standard output as a line of JSON.
pub(crate) fn json(value: &impl Serialize) {
    json_text(&serde_json::to_string(value).unwrap_or_default());
}

/// Writes a line that is JSON already.
pub(crate) fn json_text(json: &str) {
    write_out(&(safe_json(json) + "\n"));
}

/// Escapes the unsafe characters of some JSON, so that none is lost.
pub(crate) fn safe_json(json: &str) -> String {
    let mut line = String::new();
    for c in json.chars() {
        if is_unsafe(c) {
            let _ = write!(line, "\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line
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
    let width = |column: usize| rows.iter().map(|row| cell(&row[column]).width()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().map(|text| cell(text)).zip(widths);
        let cells =
            cells.map(|(text, width)| format!("{text}{}", " ".repeat(width + 2 - text.width())));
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
