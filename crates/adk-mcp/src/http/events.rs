//! Reads a stream of server-sent events, past stray lines and bytes that are not UTF-8.

use reqwest::{Response, header::CONTENT_TYPE};
use serde_json::Value;
use sse_stream::Sse;

use super::sender::Failure;
use crate::wire::{self, Fault, LARGEST_MESSAGE};

pub(super) struct Events {
    response: Response,
    unread: Vec<u8>,
    /// How much of `unread` is known to have no line end.
    searched: usize,
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let kind =
        response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
    kind.is_some_and(|kind| kind.starts_with(b"text/event-stream"))
}

pub(super) fn too_large() -> Failure {
    Failure::new(Fault::Broken, format!("its answer exceeded the limit of {LARGEST_MESSAGE} bytes"))
}

/// Takes the messages out of an event. An answer that cannot be read becomes an error.
pub(super) fn take_messages(event: &mut Sse, origin: Option<&Value>) -> Vec<Value> {
    let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
    let data = event.data.take().filter(|_| is_message).unwrap_or_default();
    let messages = wire::find(&data);
    if messages.is_empty() {
        wire::unreadable(&data, "its answer is not valid JSON", origin)
    } else {
        messages
    }
}

/// Why a stream did not reach its end.
pub(super) enum Break {
    TooLarge,
    Lost(Failure),
}

impl Events {
    pub(super) fn new(response: Response) -> Self {
        Self { response, unread: Vec::new(), searched: 0 }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Sse>, Break> {
        let mut event = Sse::default();
        loop {
            let held = event.data.as_ref().map_or(0, String::len);
            let line = self.line(LARGEST_MESSAGE.saturating_sub(held)).await?;
            let text = line.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
            let (field, value) = text.split_once(':').unwrap_or((text, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            let is_whole = text.is_empty() && event != Sse::default();
            match (field, &mut event.data) {
                ("data", Some(data)) => data.extend(["\n", value]),
                ("data", None) => event.data = Some(value.into()),
                ("event", _) => event.event = Some(value.into()),
                ("id", _) => event.id = Some(value.into()),
                ("retry", _) => event.retry = value.parse().ok(),
                _ if is_whole => return Ok(Some(event)),
                _ if line.is_none() => return Ok(None),
                _ => {}
            }
        }
    }

    async fn line(&mut self, longest: usize) -> Result<Option<String>, Break> {
        let end = loop {
            if let Some(at) = self.unread[self.searched..].iter().position(|byte| *byte == b'\n') {
                break self.searched + at + 1;
            }
            self.searched = self.unread.len();
            if self.searched > longest {
                return Err(Break::TooLarge);
            }
            match self.response.chunk().await.map_err(|error| Break::Lost(error.into()))? {
                Some(chunk) => self.unread.extend_from_slice(&chunk),
                None if self.unread.is_empty() => return Ok(None),
                None => break self.unread.len(),
            }
        };
        if end > longest {
            return Err(Break::TooLarge);
        }
        let line =
            String::from_utf8_lossy(&self.unread[..end]).trim_end_matches(['\r', '\n']).into();
        self.unread.drain(..end);
        self.searched = 0;
        Ok(Some(line))
    }
}
