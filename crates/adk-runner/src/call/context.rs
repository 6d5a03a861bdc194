//! Serves a running tool's context: its journal, its checkpoint and its inner calls.
//!
//! The tool reaches the log and the gate only through a channel. So dropping its future, at any
//! point, never leaves a commit or an inner call half done.

use std::sync::{Arc, Mutex, atomic::Ordering::Relaxed};

use adk_core::{
    EventKind, State, StoreError, ToolContext, ToolError, ToolOutput, async_trait,
    event::{Record, Topic},
    internal::too_deep,
    store::{Commit, Query},
    tool::{Gateway, Journal, JournalEntry, ToolContextParts},
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::inner::Caller;
use crate::text::json_size;

const MAX_RECORD_BYTES: usize = 64 << 20;

type Answer<T, E = StoreError> = oneshot::Sender<Result<T, E>>;

pub(super) enum Request {
    Append(Value, Answer<u64>),
    Read(u64, usize, Answer<Vec<JournalEntry>>),
    Checkpoint(Answer<Option<Vec<u8>>>),
    SaveCheckpoint(Vec<u8>, Answer<()>),
    Call(String, String, Value, Answer<ToolOutput, ToolError>),
    Confirm(String, String, Answer<(), ToolError>),
}

pub(super) fn tool_context(
    caller: &Caller<'_>,
    requests: mpsc::UnboundedSender<Request>,
    changes: Arc<Mutex<State>>,
) -> ToolContext {
    let (branch, id) = (caller.dispatcher.gate.branch, caller.id.as_str());
    let log = branch.log;
    let bridge = Arc::new(Bridge(requests));
    let uid = &log.writer.info().uid;
    let first_attempt = log.view(|view| Some(view.ledger.get(id)?.first_attempt().clone()));
    let invocation = branch.progress(|turn| Some(turn.input.as_ref()?.1.invocation.clone()));
    ToolContext::from(ToolContextParts {
        session: log.key().clone(),
        conversation: branch.id.map_or_else(|| uid.clone(), |branch| format!("{uid}-{branch}")),
        invocation: invocation.unwrap_or_default(),
        call: id.into(),
        idempotency_key: log.writer.info().idempotency_key(first_attempt.as_deref().unwrap_or(id)),
        resumed: caller.resumed,
        state: log.state(),
        changes,
        journal: bridge.clone(),
        gateway: Some(bridge),
    })
}

/// Answers one request, and tells whether it was an inner call.
pub(super) async fn serve(caller: &Caller<'_>, request: Request) -> bool {
    let (branch, id, name) = (caller.dispatcher.gate.branch, caller.id.as_str(), &caller.spec.name);
    let log = branch.log;
    let topic = Topic::journal(branch.id, name);
    if matches!(request, Request::Append(..) | Request::Read(..)) {
        caller.uses_journal.store(true, Relaxed);
    }
    match request {
        Request::Append(data, answer) => {
            let record = EventKind::Record(Record::new(name, id, data));
            let push = || branch.push(record).seq;
            drop(answer.send(log.commit_with(Commit::Written, push).await));
        }
        Request::Read(after, limit, answer) => {
            let query = Query::topic(topic).after(after).limit(limit);
            let entries = log.store.read(log.key(), query).await.map(|events| {
                let entries = events.iter().filter_map(|event| match &event.kind {
                    EventKind::Record(r) => {
                        Some(JournalEntry::new(event.seq, &*r.call, r.data.clone()))
                    }
                    _ => None,
                });
                entries.collect()
            });
            drop(answer.send(entries));
        }
        Request::Checkpoint(answer) => {
            drop(answer.send(log.writer.checkpoint(topic.as_str()).await));
        }
        Request::SaveCheckpoint(bytes, answer) => {
            drop(answer.send(log.writer.save_checkpoint(topic.as_str(), bytes).await));
        }
        Request::Call(key, tool, arguments, answer) => {
            drop(answer.send(caller.call(key, &tool, arguments).await));
            return true;
        }
        Request::Confirm(key, question, answer) => {
            drop(answer.send(caller.confirm(key, &question)));
        }
    }
    false
}

/// The tool's end of the channel.
struct Bridge(mpsc::UnboundedSender<Request>);

impl Bridge {
    async fn ask<T, E: From<StoreError>>(
        &self,
        request: impl FnOnce(Answer<T, E>) -> Request,
    ) -> Result<T, E> {
        let (answer, result) = oneshot::channel();
        let _ = self.0.send(request(answer));
        result.await.map_err(|_| StoreError::Invalid("the tool's call has ended".into()))?
    }
}

#[async_trait]
impl Journal for Bridge {
    async fn append(&self, data: Value) -> Result<u64, StoreError> {
        if too_deep(&data) || json_size(&data) > MAX_RECORD_BYTES {
            let why = "a record may have at most 64 MiB, nested at most 100 deep";
            return Err(StoreError::Invalid(why.into()));
        }
        self.ask(|answer| Request::Append(data, answer)).await
    }

    async fn read(&self, after: u64, limit: usize) -> Result<Vec<JournalEntry>, StoreError> {
        self.ask(|answer| Request::Read(after, limit, answer)).await
    }

    async fn checkpoint(&self) -> Result<Option<Vec<u8>>, StoreError> {
        self.ask(Request::Checkpoint).await
    }

    async fn save_checkpoint(&self, bytes: Vec<u8>) -> Result<(), StoreError> {
        self.ask(|answer| Request::SaveCheckpoint(bytes, answer)).await
    }
}

#[async_trait]
impl Gateway for Bridge {
    async fn call(&self, key: &str, tool: &str, arguments: Value) -> Result<ToolOutput, ToolError> {
        self.ask(|answer| Request::Call(key.into(), tool.into(), arguments, answer)).await
    }

    async fn confirm(&self, key: &str, question: &str) -> Result<(), ToolError> {
        self.ask(|answer| Request::Confirm(key.into(), question.into(), answer)).await
    }
}
