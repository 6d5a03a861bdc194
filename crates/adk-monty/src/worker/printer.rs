//! Carries printed text to the host while the snippet runs, so that it outlives a kill.

use std::{borrow::Cow, io, mem};

use monty_types::{MontyException, PrintWriterCallback};

use super::Port;
use crate::protocol::{Frame, Report};

/// This many lines go out one by one. After them, a write for each would slow the code down.
const EAGER_LINES: usize = 100;
const CHUNK_BYTES: usize = 8 << 10;

pub(super) struct Printer<'a> {
    port: &'a mut dyn Port,
    buffer: String,
    room: usize,
    error_room: usize,
    lines: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn new(port: &'a mut dyn Port, limit: usize, error_limit: usize) -> Self {
        // One character beyond the limit tells the host that there was more.
        let [room, error_room] = [limit, error_limit].map(|limit| limit.saturating_add(1));
        Self { port, buffer: String::new(), room, error_room, lines: 0 }
    }

    pub(super) fn write_error(&mut self, text: &str) -> io::Result<()> {
        let kept = &text[..text.ceil_char_boundary(self.error_room)];
        if kept.is_empty() {
            return Ok(());
        }
        self.error_room = self.error_room.saturating_sub(kept.len());
        self.port.send(Frame { message: Report::PrintedError, raw: kept.into() })
    }

    /// Sends what is buffered, and lends the port for what comes after it.
    pub(super) fn port(&mut self) -> io::Result<&mut dyn Port> {
        if !self.buffer.is_empty() {
            let raw = mem::take(&mut self.buffer).into_bytes();
            self.port.send(Frame { message: Report::Printed, raw })?;
        }
        Ok(self.port)
    }

    fn flush(&mut self) -> Result<(), MontyException> {
        self.port().map(drop).map_err(MontyException::runtime_error)
    }
}

impl PrintWriterCallback for Printer<'_> {
    fn stdout_write(&mut self, text: Cow<'_, str>) -> Result<(), MontyException> {
        let kept = &text[..text.ceil_char_boundary(self.room)];
        self.room = self.room.saturating_sub(kept.len());
        self.buffer.push_str(kept);
        let line_ended = kept.ends_with('\n');
        self.lines += usize::from(line_ended);
        let eager = line_ended && self.lines <= EAGER_LINES;
        if eager || self.room == 0 || self.buffer.len() >= CHUNK_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn stdout_push(&mut self, end: char) -> Result<(), MontyException> {
        self.stdout_write(Cow::Borrowed(end.encode_utf8(&mut [0; 4])))
    }

    fn poll_flush(&mut self) -> Result<(), MontyException> {
        if self.port.is_abandoned() {
            return Err(MontyException::runtime_error("the host no longer waits"));
        }
        Ok(())
    }
}
