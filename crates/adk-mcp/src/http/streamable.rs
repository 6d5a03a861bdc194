//! The requests of the streamable HTTP transport. The library keeps its sessions and resumes its
//! streams.

use std::{collections::HashMap, sync::Arc};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use reqwest::{
    Method, Response, StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Posted,
    },
};
use serde_json::Value;
use sse_stream::Sse;

use super::{
    events::{Break, Events, is_event_stream, take_messages, too_large},
    sender::{Failure, Sender},
};
use crate::{
    inbox::Inbox,
    wire::{self, Fault, LARGEST_MESSAGE},
};

const SESSION: &str = "mcp-session-id";

type Error = StreamableHttpError<Failure>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Stream = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(crate) struct Streamable {
    pub(super) sender: Sender,
    pub(super) inbox: Arc<Inbox>,
}

impl Streamable {
    async fn send(
        &self,
        method: Method,
        headers: Headers,
        more: [(&'static str, Option<&str>); 2],
        body: Option<String>,
    ) -> Result<Response, Failure> {
        let mut headers = HeaderMap::from_iter(headers);
        for (name, value) in more {
            if let Some(value) = value.and_then(adk_http::secret_header) {
                headers.insert(name, value);
            }
        }
        self.sender.send(method, &self.sender.endpoint.url, headers, body).await
    }

    /// Reads a response that is not a stream, and returns its answer.
    async fn answer(&self, mut response: Response, id: &Value) -> Result<Value, Failure> {
        let mut body = Vec::new();
        if !adk_http::read_body(&mut response, &mut body, LARGEST_MESSAGE).await? {
            return Err(too_large());
        }
        let messages = wire::find(&String::from_utf8_lossy(&body));
        let (answers, others): (Vec<_>, _) = messages.into_iter().partition(wire::is_answer);
        others.into_iter().for_each(|other| drop(self.inbox.receive(other, Some(id))));
        let unreadable = || Failure::new(Fault::Broken, "its answer is not valid JSON-RPC");
        let mut answer = answers.into_iter().next().ok_or_else(unreadable)?;
        answer["id"] = id.clone();
        Ok(answer)
    }

    /// Returns a response's events as the library is to see them. `origin` is the request's id.
    fn stream(&self, response: Response, origin: Option<Value>) -> Stream {
        let inbox = Arc::clone(&self.inbox);
        let read = stream::unfold(Some(Events::new(response)), async |events| {
            let mut events = events?;
            let event = events.next().await.transpose()?;
            let rest = event.is_ok().then_some(events);
            Some((event, rest))
        });
        let passed = read.flat_map(move |event| {
            let (mut event, messages) = match (event, &origin) {
                (Ok(mut event), _) => {
                    let messages = take_messages(&mut event, origin.as_ref());
                    (event, messages)
                }
                (Err(Break::TooLarge), Some(id)) => (Sse::default(), vec![too_large().answer(id)]),
                (Err(Break::TooLarge), None) => return stream::iter(vec![lost(too_large())]),
                (Err(Break::Lost(failure)), _) => return stream::iter(vec![lost(failure)]),
            };
            event.event = None;
            let messages = messages.into_iter().filter_map(|m| inbox.receive(m, origin.as_ref()));
            let data = messages.map(|message| Sse::default().data(message.to_string()));
            // The first has the id and the delay by which the stream is resumed.
            stream::iter([event].into_iter().chain(data).map(Ok).collect::<Vec<_>>())
        });
        passed.boxed()
    }
}

fn lost(failure: Failure) -> Result<Sse, SseError> {
    Err(SseError::Body(Box::new(failure)))
}

impl StreamableHttpClient for Streamable {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let more = [(SESSION, session.as_deref()), ("last-event-id", None)];
        let body = serde_json::to_string(&message)?;
        let sent = self.send(Method::POST, headers, more, Some(body)).await;
        let ClientJsonRpcMessage::Request(request) = message else {
            return sent.map(|_| Posted::Accepted).map_err(Error::Client);
        };
        let id = serde_json::to_value(request.id)?;
        let header = sent.as_ref().ok().and_then(|response| response.headers().get(SESSION));
        let session = header.and_then(|session| session.to_str().ok()).map(String::from);
        let answer = match sent {
            Ok(response) if response.status() == StatusCode::ACCEPTED => {
                return Ok(Posted::Accepted);
            }
            Ok(response) if is_event_stream(&response) => {
                return Ok(Posted::Sse(self.stream(response, Some(id)), session));
            }
            Ok(response) => self.answer(response, &id).await,
            Err(failure) => Err(failure),
        };
        let answer = wire::pack(&answer.unwrap_or_else(|failure| failure.answer(&id)));
        Ok(Posted::Json(serde_json::from_str(&answer.to_string())?, session))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let more = [(SESSION, Some(&*session)), ("last-event-id", None)];
        self.send(Method::DELETE, headers, more, None).await.map(drop).map_err(Error::Client)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Stream, Error> {
        let more = [(SESSION, session.as_deref()), ("last-event-id", last_event.as_deref())];
        match self.send(Method::GET, headers, more, None).await {
            Ok(response) if is_event_stream(&response) => Ok(self.stream(response, None)),
            Err(failure) if failure.status.is_none_or(|status| status.is_server_error()) => {
                Err(Error::Client(failure))
            }
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }
}
