//! The transport of revision 2024-11-05, HTTP+SSE: one stream brings every message of the server,
//! and its first event says where ours are posted.

use std::sync::Arc;

use adk_core::json::parse_json;
use futures_util::{
    StreamExt,
    stream::{self, FuturesUnordered},
};
use reqwest::{Method, Url, header::HeaderMap};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader, DuplexStream};

use super::{
    events::{Events, is_event_stream, take_messages},
    sender::Sender,
};
use crate::{inbox::Inbox, lines::forward};

pub(super) async fn connect(sender: Sender, inbox: Arc<Inbox>) -> Option<DuplexStream> {
    let url = &sender.endpoint.url;
    let response = sender.send(Method::GET, url, HeaderMap::new(), None).await.ok();
    let mut events = Events::new(response.filter(is_event_stream)?);
    let first = events.next().await.ok()?.filter(|it| it.event.as_deref() == Some("endpoint"))?;
    // Another origin would be handed the credentials.
    let target = url.join(&first.data?).ok().filter(|target| target.origin() == url.origin())?;
    let (ours, theirs) = tokio::io::duplex(64 * 1024);
    tokio::spawn(async move { relay(&sender, &target, events, &inbox, ours).await });
    Some(theirs)
}

/// Runs until the server or the library hangs up.
async fn relay(
    sender: &Sender,
    target: &Url,
    events: Events,
    inbox: &Inbox,
    library: DuplexStream,
) -> Option<()> {
    let (outgoing, mut library) = tokio::io::split(library);
    let mut outgoing = BufReader::new(outgoing).lines();
    let mut incoming = stream::unfold(events, async |mut events| {
        Some((take_messages(&mut events.next().await.ok()??, None), events))
    })
    .boxed();
    let mut requests = FuturesUnordered::new();
    loop {
        let messages = tokio::select! {
            messages = incoming.next() => messages?,
            Some(failure) = requests.next() => Vec::from_iter(failure),
            line = outgoing.next_line() => {
                let message = parse_json(line.ok()??).ok()?;
                // A request must not overtake the notification that ends the handshake.
                if message.get("id").is_none() {
                    post(sender, target, message).await;
                } else {
                    requests.push(post(sender, target, message));
                }
                continue;
            }
        };
        forward(messages, inbox, &mut library).await?;
    }
}

/// Returns the answer to a request that could not be posted.
async fn post(sender: &Sender, target: &Url, message: Value) -> Option<Value> {
    let sent = sender.send(Method::POST, target, HeaderMap::new(), Some(message.to_string())).await;
    let id = message.get("id").filter(|_| message.get("method").is_some())?;
    Some(sent.err()?.answer(id))
}
