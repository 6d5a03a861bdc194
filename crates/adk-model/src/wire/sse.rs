//! Splits a body into lines, wherever its reads are cut.
//!
//! General readers of server-sent events copy every event and discard what is not one. Here a line
//! that lies within one read is borrowed, and the parser sees every line, because servers report
//! errors outside events too.

use super::Fault;

/// The most bytes of one event.
pub(super) const MAX_EVENT: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Lines {
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    after_cr: bool,
}

impl Lines {
    /// Calls `take` with each line that `bytes` completes. A line ends in LF, CRLF or CR.
    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        mut take: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            check_size(self.partial.len() + end.unwrap_or(bytes.len()))?;
            let Some(end) = end else {
                self.partial.extend_from_slice(bytes);
                break;
            };
            if self.partial.is_empty() {
                take(&bytes[..end])?;
            } else {
                self.partial.extend_from_slice(&bytes[..end]);
                take(&self.partial)?;
                self.partial.clear();
            }
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    /// Takes the last line of a body that does not end with a line break.
    pub(super) fn rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.partial)
    }
}

pub(super) fn check_size(event: usize) -> Result<(), Fault> {
    if event > MAX_EVENT {
        let most = MAX_EVENT >> 20;
        return Err(Fault::Malformed(format!(
            "an event over the limit of {most} MiB; see its log"
        )));
    }
    Ok(())
}
