//! The last rows of the screen, which are drawn again and again. Any other output erases them first.

use std::{
    io::{self, IsTerminal, Write},
    sync::Mutex,
};

use adk_internal::lock;

use super::{line::Line, screen};

static FOOTER: Mutex<Footer> = Mutex::new(Footer { rows: Vec::new(), holds: 0 });

struct Footer {
    /// What is on the screen, and how wide each row is. The cursor is at the end of the last.
    rows: Vec<(String, usize)>,
    holds: usize,
}

impl Footer {
    /// Returns the codes that erase all rows from `first` on, and forgets those.
    fn erase_from(&mut self, first: usize) -> String {
        // A terminal that was made narrower has wrapped the rows.
        let columns = screen::size().0;
        let rows = self.rows.drain(first..).map(|(_, width)| width.div_ceil(columns).max(1));
        match rows.sum::<usize>() {
            0 => String::new(),
            1 => "\r\x1b[J".into(),
            rows => format!("\r\x1b[{}A\x1b[J", rows - 1),
        }
    }
}

/// Tells whether there is a terminal that can move its cursor, and no other job is using it.
pub(crate) fn is_possible() -> bool {
    #[cfg(unix)]
    {
        use rustix::{process::getpgrp, termios::tcgetpgrp};
        let owner = tcgetpgrp(io::stdout()).or_else(|_| tcgetpgrp(io::stderr()));
        !screen::is_dumb() && owner.is_ok_and(|group| group == getpgrp())
    }
    #[cfg(not(unix))]
    false
}

/// Prints `settled` for good, and makes `lines` the footer, or as many of the last as fit.
pub(crate) fn draw(settled: &[Line], lines: &[Line]) {
    let mut footer = lock(&FOOTER);
    let (width, room) = (screen::width(), screen::size().1.saturating_sub(2).max(1));
    let room = if footer.holds > 0 { 0 } else { room };
    let last = &lines[lines.len().saturating_sub(room)..];
    let mut rows: Vec<_> = last.iter().flat_map(|line| line.wrap(width, 0)).collect();
    rows.drain(..rows.len().saturating_sub(room));

    let has_colour = screen::has_colour();
    let painted = settled.iter().chain(&rows).map(|row| (row.painted(has_colour), row.width()));
    let mut all: Vec<_> = painted.collect();
    if settled.is_empty() && all == footer.rows {
        return;
    }
    // Rows that stay are not written again, but the last always is, to put the cursor after it.
    let same = all.iter().zip(&footer.rows).take_while(|(new, old)| new == old).count();
    let kept = same.min(footer.rows.len().saturating_sub(1));
    let kept = if rows.is_empty() { kept } else { kept.min(all.len() - 1) };
    let mut text = footer.erase_from(kept);
    for (row, _) in &all[kept..] {
        text.extend([row, "\n"]);
    }
    if !rows.is_empty() {
        text.pop();
    }
    footer.rows = all.split_off(settled.len());
    write(&text);
}

/// Erases the footer, and keeps it away until `print` has returned.
pub(crate) fn above<T>(print: impl FnOnce() -> T) -> T {
    let mut footer = lock(&FOOTER);
    if !footer.rows.is_empty() {
        write(&footer.erase_from(0));
    }
    print()
}

pub(crate) fn erase() {
    above(|| ());
}

/// Keeps the footer away while something else draws on the terminal.
#[cfg(feature = "embedded")]
pub(crate) struct Hold(());

#[cfg(feature = "embedded")]
impl Hold {
    pub(crate) fn new() -> Self {
        lock(&FOOTER).holds += 1;
        erase();
        Self(())
    }
}

#[cfg(feature = "embedded")]
impl Drop for Hold {
    fn drop(&mut self) {
        lock(&FOOTER).holds -= 1;
    }
}

fn write(text: &str) {
    let _ = match io::stdout() {
        mut out if out.is_terminal() => out.write_all(text.as_bytes()).and_then(|()| out.flush()),
        _ => io::stderr().write_all(text.as_bytes()),
    };
}
