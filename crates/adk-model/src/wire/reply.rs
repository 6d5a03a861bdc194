//! What every protocol gathers from its events.

use std::collections::VecDeque;

use adk_core::{
    Part,
    model::{Delta, Finish, Usage},
};
use serde_json::Value;

/// The most bytes of text, reasoning, arguments and opaque fields in one reply.
const MAX_REPLY: usize = 32 << 20;
/// The most calls or blocks in one reply.
const MAX_PARTS: usize = 4096;

/// Why a stream gives no response. Its text is the server's, and not yet fit to show.
pub(crate) enum Fault {
    Unfinished,
    /// The server sent this error.
    Reported(String),
    /// The server sent this body instead of events.
    NotAStream(String),
    /// The model wrote a call that the server could not read, for this reason.
    BadCall(String),
    /// The words complete "the server sent …".
    Malformed(String),
}

impl Fault {
    pub(super) fn stopped(reason: &str) -> Self {
        Self::Reported(format!("it gave up on the reply, with the finish reason {reason}"))
    }
}

/// Why an event was not taken.
pub(crate) enum Untaken {
    /// It could not be parsed, and has changed nothing.
    Json(serde_json::Error),
    Fault(Fault),
}

impl From<serde_json::Error> for Untaken {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<Fault> for Untaken {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// One protocol's reading of a stream.
pub(crate) trait Decoder: Send {
    fn event(&mut self, json: &str, reply: &mut Reply) -> Result<(), Untaken>;

    /// Returns the events that say the same as an answer that was not streamed, if it is one.
    fn as_events(&self, whole: Value) -> Vec<Value>;

    /// Takes the parts of the message, naming `provider` on the opaque ones.
    fn parts(&mut self, provider: &str) -> Vec<Part>;
}

#[derive(Default)]
pub(crate) struct Reply {
    pub(super) deltas: VecDeque<Delta>,
    pub(super) finish: Option<Finish>,
    pub(super) usage: Option<Usage>,
    /// Whether the server has said that no more events follow.
    pub(super) closed: bool,
    /// The bytes that the decoder keeps.
    pub(super) bytes: usize,
    parts: usize,
}

impl Reply {
    /// Appends `piece` to `whole`, and shows it as a delta of the given kind.
    pub(super) fn extend(
        &mut self,
        whole: &mut String,
        piece: String,
        kind: fn(String) -> Delta,
    ) -> Result<(), Fault> {
        if !piece.is_empty() {
            self.spend(piece.len())?;
            whole.push_str(&piece);
            self.deltas.push_back(kind(piece));
        }
        Ok(())
    }

    /// Counts bytes that the decoder keeps.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes += bytes;
        if self.bytes > MAX_REPLY {
            let most = MAX_REPLY >> 20;
            return Err(Fault::Malformed(format!(
                "a reply over the limit of {most} MiB; limit the model's output"
            )));
        }
        Ok(())
    }

    pub(super) fn begin_part(&mut self) -> Result<(), Fault> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(Fault::Malformed(format!(
                "a reply over the limit of {MAX_PARTS} calls and blocks; limit the model's output"
            )));
        }
        Ok(())
    }

    pub(super) fn begin_call(&mut self) {
        self.deltas.push_back(Delta::Call(String::new()));
    }

    /// Proxies add a plain stop of their own after the real reason, which must not hide it.
    pub(super) fn finished(&mut self, finish: Finish) {
        if matches!(self.finish, None | Some(Finish::Stop)) {
            self.finish = Some(finish);
        }
    }

    /// Counts only grow, and a server may leave any of them out of a later report.
    pub(super) fn used(&mut self, report: Usage) {
        let usage = self.usage.get_or_insert_default();
        for (known, reported) in [
            (&mut usage.input_tokens, report.input_tokens),
            (&mut usage.output_tokens, report.output_tokens),
            (&mut usage.cached_tokens, report.cached_tokens),
            (&mut usage.cache_write_tokens, report.cache_write_tokens),
            (&mut usage.reasoning_tokens, report.reasoning_tokens),
        ] {
            if reported > 0 {
                *known = reported;
            }
        }
        usage.cost = report.cost.or(usage.cost);
    }
}

/// Reads a count of tokens, which some servers write as a float or a null.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().or(value.as_f64().map(|float| float as u64)).unwrap_or(0)
}

/// Takes the string out of a value, or nothing if it is anything else.
pub(super) fn string(value: Option<&mut Value>) -> String {
    match value {
        Some(Value::String(text)) => std::mem::take(text),
        _ => String::new(),
    }
}
