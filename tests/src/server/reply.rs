//! What the server answers, and how.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use adk_core::model::Finish;
use serde_json::{Value, json};

/// One scripted answer.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Body,
    pub(super) latch: Option<Latch>,
    pub(super) pace: Duration,
    pub(super) end: End,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    /// Not even a status line.
    Nothing,
    Reads(Vec<Vec<u8>>),
    /// A response in the protocol of the request.
    Said(Said),
}

#[derive(Clone, Debug)]
pub(super) struct Said {
    pub(super) reasoning: String,
    pub(super) text: String,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) finish: Option<Finish>,
    pub(super) usage: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    Complete,
    Hang,
    Disconnect,
}

impl Reply {
    fn new(status: u16, content_type: &str, body: Body) -> Self {
        let headers = vec![("content-type".into(), content_type.into())];
        Self { status, headers, body, latch: None, pace: Duration::ZERO, end: End::Complete }
    }

    /// Streams `text`, a word to a delta.
    pub fn text(text: impl Into<String>) -> Self {
        let (reasoning, calls, finish) = (String::new(), Vec::new(), Some(Finish::Stop));
        let said = Said { reasoning, text: text.into(), calls, finish, usage: None };
        Self::new(200, "text/event-stream", Body::Said(said))
    }

    /// Calls one tool. A JSON string is sent as the text of the arguments, valid or not.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::text("").and_call(name, arguments)
    }

    /// Calls several tools in one response.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        calls.into_iter().fold(Self::text(""), |reply, (name, args)| reply.and_call(name, args))
    }

    /// Fails with an HTTP status and the usual JSON error.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"error": {"code": status, "message": message}}))
    }

    /// Answers with JSON.
    pub fn json(status: u16, body: Value) -> Self {
        Self::page(status, "application/json", body.to_string())
    }

    /// Answers with any body.
    pub fn page(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::new(status, content_type, Body::Reads(vec![body.into()]))
    }

    /// Streams raw bytes. Each item is an HTTP chunk, which the client gets as a read of its own.
    pub fn reads<B: Into<Vec<u8>>>(reads: impl IntoIterator<Item = B>) -> Self {
        let reads = reads.into_iter().map(Into::into).collect();
        Self::new(200, "text/event-stream", Body::Reads(reads))
    }

    /// Streams each value as a server-sent event.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::reads(events.into_iter().map(|event| format!("data: {event}\n\n")))
    }

    /// Sends nothing, until the client hangs up.
    pub fn hang() -> Self {
        Self::new(200, "", Body::Nothing).then_hang()
    }

    /// Closes the connection without an answer.
    pub fn disconnect() -> Self {
        Self::new(200, "", Body::Nothing).then_disconnect()
    }

    /// Adds a call after the text.
    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.saying(|said| said.calls.push((name.into(), arguments)))
    }

    /// Streams reasoning first.
    pub fn reasoning(self, reasoning: &str) -> Self {
        self.saying(|said| said.reasoning = reasoning.into())
    }

    /// Sets the finish reason.
    pub fn finish(self, finish: Finish) -> Self {
        self.saying(|said| said.finish = Some(finish))
    }

    /// Leaves out the finish reason and all that follows it.
    pub fn unfinished(self) -> Self {
        self.saying(|said| said.finish = None)
    }

    /// Sets the reported tokens. By default they are a quarter of the request's bytes, and the
    /// number of words and calls in the reply.
    pub fn usage(self, input: u64, output: u64) -> Self {
        self.saying(|said| said.usage = Some((input, output)))
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Pauses before each read.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Sends nothing until the test opens `latch`.
    pub fn after(self, latch: &Latch) -> Self {
        Self { latch: Some(latch.clone()), ..self }
    }

    /// Stalls where the finish reason or the end of the body would be, until the client hangs up.
    pub fn then_hang(self) -> Self {
        Self { end: End::Hang, ..self }
    }

    /// Closes the connection where the finish reason or the end of the body would be.
    pub fn then_disconnect(self) -> Self {
        Self { end: End::Disconnect, ..self }
    }

    fn saying(mut self, change: impl FnOnce(&mut Said)) -> Self {
        let said = if let Body::Said(said) = &mut self.body { Some(said) } else { None };
        change(said.expect("a reply of text or calls"));
        self
    }
}

/// Holds replies back until a test lets them go.
#[derive(Clone, Debug, Default)]
pub struct Latch(Arc<AtomicBool>);

impl Latch {
    /// Lets every reply that waits for this latch go, now and later.
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
