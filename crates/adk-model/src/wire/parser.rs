//! From the bytes of a body to deltas and one response.

use std::{borrow::Cow, mem::take};

use adk_core::{
    Message, ModelResponse, Part, Role,
    model::{Delta, Finish},
};
use serde_json::Value;

use super::{
    Fault, Protocol,
    opaque::belongs_to_call,
    repair::Surrogates,
    reply::{Decoder, Reply, Untaken},
    sse::{Lines, MAX_EVENT, check_size},
};

/// The most bytes outside events that are kept, to say what the server sent instead.
const MAX_STRAY: usize = 64 << 10;

pub(crate) struct Parser {
    lines: Lines,
    events: Events,
}

struct Events {
    decoder: Box<dyn Decoder>,
    reply: Reply,
    surrogates: Surrogates,
    kind: Kind,
    /// The data so far of an event that spans lines.
    held: String,
    stray: String,
    seen: bool,
}

/// What an event's name says of its data.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Data,
    Error,
    KeepAlive,
}

impl Parser {
    pub(crate) fn new(protocol: &dyn Protocol) -> Self {
        let events = Events {
            decoder: protocol.decoder(),
            reply: Reply::default(),
            surrogates: Surrogates::default(),
            kind: Kind::Data,
            held: String::new(),
            stray: String::new(),
            seen: false,
        };
        Self { lines: Lines::default(), events }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.lines.feed(bytes, |line| self.events.line(line))
    }

    /// Takes the end of the body. An event that it cuts short is lost, and is no fault in itself.
    pub(crate) fn end(&mut self) -> Result<(), Fault> {
        let mut rest = self.lines.rest();
        if b"data".starts_with(&rest) || b"event".starts_with(&rest) {
            rest.clear();
        }
        match self.events.line(&rest).and_then(|()| self.events.line(b"")) {
            Err(Fault::Malformed(_)) | Ok(()) => self.events.check_stray(),
            fault => fault,
        }
    }

    pub(crate) fn next_delta(&mut self) -> Option<Delta> {
        self.events.reply.deltas.pop_front()
    }

    /// Returns a number that grows with the reply, and not with what only keeps a connection alive.
    pub(crate) fn progress(&self) -> usize {
        self.events.reply.bytes
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.events.reply.closed
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.events.reply.finish.is_some()
    }

    /// Takes a finished reply for a cut one if it has used all of `limit` output tokens.
    pub(crate) fn take_as_cut_at(&mut self, limit: u64) {
        let reply = &mut self.events.reply;
        if reply.finish.is_some() && reply.usage.is_some_and(|usage| usage.output_tokens >= limit) {
            reply.finished(Finish::Length);
        }
    }

    pub(crate) fn response(&mut self, provider: &str) -> Result<ModelResponse, Fault> {
        let finish = self.events.reply.finish.ok_or(Fault::Unfinished)?;
        let mut parts = self.events.decoder.parts(provider);
        if finish != Finish::Stop {
            parts.retain(|part| !matches!(part, Part::Call(_)) && !belongs_to_call(part));
        }
        if parts.iter().any(|part| matches!(part, Part::Call(call) if call.name.is_empty())) {
            return Err(Fault::Malformed("a call without a name; see its log".into()));
        }
        let mut response = ModelResponse::new(Message::new(Role::Assistant, parts), finish);
        response.usage = self.events.reply.usage;
        Ok(response)
    }
}

impl Events {
    fn line(&mut self, line: &[u8]) -> Result<(), Fault> {
        if self.reply.closed {
            return Ok(());
        }
        if line.is_empty() {
            let (held, kind) =
                (take(&mut self.held), std::mem::replace(&mut self.kind, Kind::Data));
            return match kind {
                _ if held.is_empty() => Ok(()),
                Kind::Error => Err(Fault::Reported(held)),
                _ => self.decode(&held, true),
            };
        }
        // The strict check is much the faster one.
        let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
        let line = line.trim_start_matches('\u{feff}');
        if let Some(data) = line.strip_prefix("data:") {
            return self.data(data.trim_ascii());
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        match (field, value.trim_ascii()) {
            ("event", "error") => self.kind = Kind::Error,
            ("event", "ping" | "keepalive" | "keep-alive" | "heartbeat") => {
                self.kind = Kind::KeepAlive;
            }
            ("event", _) => self.kind = Kind::Data,
            // Older llama-server reports errors in a field of its own.
            ("error", error) => return Err(Fault::Reported(error.into())),
            ("" | "data" | "id" | "retry", _) => {}
            _ => return self.keep_stray(line),
        }
        Ok(())
    }

    /// A body that starts as JSON may be a whole reply, so it has the room of an event.
    fn keep_stray(&mut self, line: &str) -> Result<(), Fault> {
        let start = if self.stray.is_empty() { line } else { &self.stray };
        let is_json = !self.seen && start.trim_start().starts_with(['{', '[']);
        let most = if is_json { MAX_EVENT } else { MAX_STRAY };
        if self.stray.len() >= most {
            return self.check_stray();
        }
        self.stray.extend([&line[..line.floor_char_boundary(most)], "\n"]);
        Ok(())
    }

    /// Nearly every event is one line, so a line is tried at once, without waiting for the blank
    /// one that some servers never send.
    fn data(&mut self, data: &str) -> Result<(), Fault> {
        if data.is_empty()
            || (self.kind == Kind::KeepAlive && !data.starts_with('{') && self.held.is_empty())
        {
            return Ok(());
        }
        self.seen = true;
        if self.kind == Kind::Error || !self.held.is_empty() {
            check_size(self.held.len() + data.len())?;
            self.held.extend([data, "\n"]);
            Ok(())
        } else if data == "[DONE]" {
            self.reply.closed = true;
            self.check_stray()
        } else {
            self.decode(data, false)
        }
    }

    fn decode(&mut self, json: &str, whole: bool) -> Result<(), Fault> {
        let mut taken = self.decoder.event(json, &mut self.reply);
        if matches!(&taken, Err(Untaken::Json(error)) if error.is_syntax()) {
            taken = self.decoder.event(&self.surrogates.mend(json), &mut self.reply);
        }
        match taken {
            Ok(()) => Ok(()),
            Err(Untaken::Fault(fault)) => Err(fault),
            Err(Untaken::Json(error)) if error.is_eof() && !whole => {
                self.held.extend([json, "\n"]);
                Ok(())
            }
            Err(Untaken::Json(_)) if json == "null" => Ok(()),
            Err(Untaken::Json(error)) => {
                Err(Fault::Malformed(format!("an event that cannot be read ({error}): {json}")))
            }
        }
    }

    /// Gemini, among others, breaks off a stream with a bare JSON error, and some gateways answer
    /// with a whole reply.
    fn check_stray(&mut self) -> Result<(), Fault> {
        if self.stray.trim().is_empty() {
            return Ok(());
        }
        let stray = take(&mut self.stray);
        let json: Value = serde_json::from_str(&self.surrogates.mend(&stray)).unwrap_or_default();
        match &json.get(0).unwrap_or(&json)["error"] {
            Value::Object(_) => Err(Fault::Reported(stray)),
            Value::String(_) if self.seen => Err(Fault::Reported(stray)),
            _ if self.seen => Ok(()),
            _ => {
                for event in self.decoder.as_events(json) {
                    self.decode(&event.to_string(), true)?;
                }
                self.reply.finish.map(drop).ok_or(Fault::NotAStream(stray))
            }
        }
    }
}
