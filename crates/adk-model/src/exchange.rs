//! One request and its streamed response, whatever the protocol.

use std::{pin::pin, time::Duration};

use adk_core::{
    Message, ModelError, ModelRequest, ModelResponse, Role,
    model::{Finish, ModelEvent, ModelStream},
};
use futures_util::{StreamExt, stream};
use serde_json::{Map, Value};

use crate::{
    checks::{acknowledged, has_images, warn_if_cut, warn_of_many_tools},
    http::{Complaint, Reader},
    route::Route,
    wire::{Fault, Parser},
};

/// How long to wait, after the last event, for the end of the body. Only a connection whose body
/// has ended can be used again.
const LINGER: Duration = Duration::from_millis(100);

enum State {
    Unsent(Box<(Route, ModelRequest, Map<String, Value>)>),
    Open(Box<Exchange>),
    Over,
}

/// It owns the connection, so dropping it hangs up.
struct Exchange {
    route: Route,
    request: ModelRequest,
    reader: Reader,
    parser: Parser,
    acknowledged: Option<u64>,
    /// How the body ended. It is reported after the deltas that came before.
    end: Option<Result<(), ModelError>>,
}

/// Sends `request`, with `fields` added to its body, when the stream is first polled.
pub(crate) fn stream(
    route: Route,
    request: ModelRequest,
    fields: Map<String, Value>,
) -> ModelStream {
    let step = async |state| {
        let mut exchange = match state {
            State::Unsent(unsent) => match Box::pin(open(unsent.0, unsent.1, unsent.2)).await {
                Ok(Ok(exchange)) => exchange,
                Ok(Err(response)) => return Some((Ok(ModelEvent::Done(response)), State::Over)),
                Err(error) => return Some((Err(error), State::Over)),
            },
            State::Open(exchange) => exchange,
            State::Over => return None,
        };
        loop {
            if let Some(delta) = exchange.parser.next_delta() {
                return Some((Ok(ModelEvent::Delta(delta)), State::Open(exchange)));
            }
            if let Some(end) = exchange.end.take() {
                return Some((end.and_then(|()| exchange.finish()), State::Over));
            }
            exchange.end = exchange.read().await;
        }
    };
    stream::unfold(State::Unsent(Box::new((route, request, fields))), step).fuse().boxed()
}

pub(crate) async fn respond(
    route: Route,
    request: ModelRequest,
    fields: Map<String, Value>,
) -> Result<ModelResponse, ModelError> {
    let mut events = pin!(stream(route, request, fields));
    while let Some(event) = events.next().await {
        if let ModelEvent::Done(response) = event? {
            return Ok(response);
        }
    }
    Err(ModelError::Unfinished)
}

/// Returns the open exchange, or the whole response if a filter refused the request outright.
async fn open(
    route: Route,
    request: ModelRequest,
    fields: Map<String, Value>,
) -> Result<Result<Box<Exchange>, ModelResponse>, ModelError> {
    warn_of_many_tools(&route, &request);
    let (wire, transport) = (&route.0.wire, &route.0.transport);
    let write = |conceded| wire.protocol.body(wire, &request, conceded, &fields);
    let reader = match route.post(&wire.url, write).await? {
        Ok(reader) => reader,
        Err(rejection) if rejection.complaint.is_content_filter() => {
            let nothing = Message::new(Role::Assistant, []);
            return Ok(Err(ModelResponse::new(nothing, Finish::ContentFilter)));
        }
        Err(rejection) => {
            let error = match transport.explain(&rejection, request.input_token_limit) {
                // A body of too many bytes, which only less text can help.
                ModelError::Status { status: 413, .. } if !has_images(&request) => {
                    ModelError::ContextOverflow { tokens: None, limit: None }
                }
                error => error,
            };
            route.learn_context(&request, &error);
            return Err(error);
        }
    };
    let limit = request.input_token_limit;
    let acknowledged = limit.map(|limit| acknowledged(reader.headers(), limit)).transpose()?;
    let parser = Parser::new(wire.protocol);
    Ok(Ok(Box::new(Exchange { route, request, reader, parser, acknowledged, end: None })))
}

impl Exchange {
    /// Reads once, and says how the body ended if it has.
    async fn read(&mut self) -> Option<Result<(), ModelError>> {
        let transport = &self.route.0.transport;
        let before = self.parser.progress();
        let parsed = match self.reader.next().await {
            Ok(Some(bytes)) => match self.parser.feed(bytes.as_ref()) {
                Ok(()) if self.parser.is_closed() => Ok(()),
                Ok(()) => match self.reader.check_progress(self.parser.progress() > before) {
                    Ok(()) => return None,
                    Err(_) if self.parser.is_finished() => return Some(Ok(())),
                    Err(stalled) => return Some(Err(transport.interrupted(stalled))),
                },
                Err(fault) => Err(fault),
            },
            Ok(None) => self.parser.end(),
            // Only the usage can follow a finish reason, and a response is whole without it.
            Err(_) if self.parser.is_finished() => return Some(Ok(())),
            Err(error) => return Some(Err(transport.interrupted(error))),
        };
        if parsed.is_ok() && self.parser.is_closed() {
            self.reader.drain(LINGER).await;
        }
        Some(parsed.map_err(|fault| self.explain(fault)))
    }

    fn finish(&mut self) -> Result<ModelEvent, ModelError> {
        let wire = &self.route.0.wire;
        if let Some(limit) = self.request.settings.max_output_tokens
            && wire.protocol.hides_cuts(wire.host)
        {
            self.parser.take_as_cut_at(limit);
        }
        let response = self.parser.response(&wire.provider);
        let mut response = response.map_err(|fault| self.explain(fault))?;
        response.acknowledged_tokens = self.acknowledged;
        if let (Some(usage), Some(prices)) = (&mut response.usage, &self.route.0.prices) {
            usage.cost = usage.cost.or(Some(prices.cost(usage)));
        }
        warn_if_cut(&self.route, &self.request, response.usage);
        Ok(ModelEvent::Done(response))
    }

    /// Everything that a server wrote passes the transport here, which removes the secrets.
    fn explain(&self, fault: Fault) -> ModelError {
        let transport = &self.route.0.transport;
        match fault {
            Fault::Unfinished => ModelError::Unfinished,
            Fault::Reported(text) => {
                let limit = self.request.input_token_limit;
                let error = transport.explain_event(&Complaint::parse(&text), limit);
                self.route.learn_context(&self.request, &error);
                error
            }
            Fault::BadCall(why) => ModelError::MalformedCall(transport.quote(&why)),
            Fault::NotAStream(body) => transport.explain_page(self.reader.url(), &body),
            Fault::Malformed(what) => ModelError::Protocol(format!(
                "the model server at {} sent {}",
                transport.endpoint,
                transport.quote(&what)
            )),
        }
    }
}
