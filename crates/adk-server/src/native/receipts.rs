//! Lists how each of a session's calls was closed.

use std::{collections::HashMap, future::ready};

use adk_core::{
    Event, EventKind, ToolCall,
    event::{Settlement, Topic},
    store::Query,
};
use axum::response::Response;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use crate::{refusal::Refusal, respond, target::Target};

pub(crate) async fn list(target: Target) -> Result<Response, Refusal> {
    let info = target.info().await?;
    let mut ledger = Ledger::default();
    for event in target.read(Query::topic(Topic::doubts())).await? {
        if let EventKind::Settled(settlement) = &event.kind {
            ledger.settled.insert(settlement.call.clone(), settlement.clone());
        }
    }
    let events = target.events(0, info.events);
    let receipts = events.try_filter_map(move |event| ready(Ok(ledger.apply(&event))));
    Ok(respond::array(String::new(), receipts, ""))
}

#[derive(Default)]
struct Ledger {
    /// The calls that have no receipt yet, and when each was last started.
    open: HashMap<String, (ToolCall, Option<u64>)>,
    settled: HashMap<String, Settlement>,
}

impl Ledger {
    /// Returns the event, with what the log knows of its call, if it is a receipt.
    fn apply(&mut self, event: &Event) -> Option<Value> {
        let mut note = |call: &ToolCall, started| {
            self.open.insert(call.id.clone(), (call.clone(), started));
        };
        match &event.kind {
            EventKind::Reply(reply) => reply.message.calls().for_each(|call| note(call, None)),
            EventKind::ApprovalRequested(request) => note(&request.call, None),
            EventKind::Started(started) => note(&started.call, Some(event.time_ms)),
            EventKind::Receipt(receipt) => {
                let (id, mut shown) = (&receipt.result.call, json!(event));
                let (call, started) = self.open.remove(id).unzip();
                let settled = self.settled.remove(id);
                shown["call"] = json!(call);
                shown["duration_ms"] =
                    json!(started.flatten().map(|at| event.time_ms.saturating_sub(at)));
                shown["in_doubt"] = json!(receipt.in_doubt() && settled.is_none());
                shown["settled"] = json!(settled);
                return Some(shown);
            }
            _ => {}
        }
        None
    }
}
