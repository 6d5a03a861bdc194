//! A child's output, which should have one message on each line and nothing else.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::{
    io::{
        AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
        DuplexStream,
    },
    time::{Instant, sleep_until},
};

use crate::{
    inbox::Inbox,
    wire::{LARGEST_MESSAGE, find, unreadable},
};

/// How long lines that make no sense alone wait for the rest of their message, or for the answer
/// of which they were only a note in the server's log.
const GRACE: Duration = Duration::from_millis(250);
/// What is kept of each end of a text that is too large. The id is at one of them.
const END: usize = 256;

/// Returns the lines that the library is to read in place of `output`.
pub(crate) fn read_lines(
    output: impl AsyncRead + Send + Unpin + 'static,
    inbox: Arc<Inbox>,
) -> DuplexStream {
    let (mut library, reader) = tokio::io::duplex(64 * 1024);
    tokio::spawn(async move {
        let mut lines = Lines { output: BufReader::new(output), line: Vec::new(), scraps: None };
        while let Some(messages) = lines.next(&inbox).await {
            forward(messages, &inbox, &mut library).await?;
        }
        Some(())
    });
    reader
}

/// Passes messages through the inbox to the library. Returns nothing once that has hung up.
pub(crate) async fn forward(
    messages: Vec<Value>,
    inbox: &Inbox,
    library: &mut (impl AsyncWrite + Unpin),
) -> Option<()> {
    for message in messages {
        if let Some(message) = inbox.receive(message, None) {
            library.write_all(format!("{message}\n").as_bytes()).await.ok()?;
        }
    }
    Some(())
}

struct Lines<R> {
    output: BufReader<R>,
    line: Vec<u8>,
    scraps: Option<Scraps>,
}

/// Lines, or pieces of one, in which no message was found.
struct Scraps {
    bytes: Vec<u8>,
    is_too_large: bool,
    due: Instant,
    /// The id of the only call that was running when they began.
    call: Option<Value>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    async fn next(&mut self, inbox: &Inbox) -> Option<Vec<Value>> {
        loop {
            let due = self.scraps.as_ref().map(|scraps| scraps.due);
            let room = LARGEST_MESSAGE + 1 - self.line.len().min(LARGEST_MESSAGE);
            let mut output = (&mut self.output).take(room as u64);
            tokio::select! {
                biased;
                _ = output.read_until(b'\n', &mut self.line) => {}
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    return self.scraps.take().map(Scraps::read);
                }
            }
            let line = std::mem::take(&mut self.line);
            if line.is_empty() {
                return self.scraps.take().map(Scraps::read);
            }
            let messages = find(&String::from_utf8_lossy(&line));
            if !messages.is_empty() {
                return Some(messages);
            }
            // A log that never pauses must not put off the verdict on a broken answer for ever.
            if due.is_some_and(|due| due + 8 * GRACE < Instant::now()) {
                let overdue = self.scraps.take().map(Scraps::read);
                self.keep(&line, inbox);
                return overdue;
            }
            self.keep(&line, inbox);
        }
    }

    fn keep(&mut self, line: &[u8], inbox: &Inbox) {
        let due = Instant::now() + GRACE;
        let new =
            || Scraps { bytes: Vec::new(), is_too_large: false, due, call: inbox.only_call() };
        let scraps = self.scraps.get_or_insert_with(new);
        scraps.bytes.extend_from_slice(line);
        if scraps.bytes.len() > LARGEST_MESSAGE {
            scraps.bytes.drain(END..scraps.bytes.len() - END);
            (scraps.is_too_large, scraps.due) = (true, due);
        }
    }
}

impl Scraps {
    fn read(self) -> Vec<Value> {
        let text = String::from_utf8_lossy(&self.bytes);
        if self.is_too_large {
            let why = format!("its answer exceeded the limit of {LARGEST_MESSAGE} bytes");
            return unreadable(&text, &why, self.call.as_ref());
        }
        let mut messages = find(&text);
        let likely = self.call.as_ref().filter(|_| messages.is_empty());
        // Only the first answer to a request counts, so an error behind a good one does no harm.
        messages.extend(unreadable(&text, "its answer is not valid JSON", likely));
        messages
    }
}
