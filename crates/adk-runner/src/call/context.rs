//! Serves a running tool's context: its journal, its checkpoint, its files and its inner calls.
//!
//! The tool reaches the log and the gate only through a channel. So dropping its future, at any
//! point, never leaves a commit or an inner call half done.

use std::sync::{Arc, Mutex, atomic::Ordering::Relaxed};

use adk_core::{
    EventKind, State, StoreError, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait,
    event::{Record, Topic},
    file::{Blob, Bytes, FileHost, Files, Listing},
    json::too_deep,
    store::{Commit, Query},
    tool::{Gateway, Journal, JournalEntry, Pause, ToolContextParts},
};
use adk_internal::{Dependency, lock};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::inner::Caller;
use crate::{
    log::RunEvent,
    text::{excerpt, json_size},
};

const MAX_RECORD_BYTES: usize = 64 << 20;
const MAX_PROGRESS_CHARS: usize = 500;

pub(super) type Answer<T, E = StoreError> = oneshot::Sender<Result<T, E>>;

pub(super) enum Request {
    Append(Value, Vec<Blob>, Answer<u64>),
    AppendWithReceipt(Value, Vec<Blob>, Answer<()>),
    Read(u64, usize, Answer<Vec<JournalEntry>>),
    Checkpoint(Answer<Option<Vec<u8>>>),
    SaveCheckpoint(Vec<u8>, Answer<()>),
    Progress(String),
    Files(Answer<Listing>),
    Put(Blob, Bytes, Answer<()>),
    Chunk(String, u32, Answer<Option<Bytes>>),
    Call(String, String, Value, Answer<ToolOutput, ToolError>),
    Pause(String, Pause, Answer<Value, ToolError>),
    OpenJob(String, Pause, Answer<Option<String>, ToolError>),
    JobStarted(String, Result<(), ToolError>, Answer<(), ToolError>),
}

pub(super) fn tool_context(
    caller: &Caller<'_>,
    requests: mpsc::UnboundedSender<Request>,
    changes: Arc<Mutex<State>>,
) -> ToolContext {
    let (branch, id) = (caller.dispatcher.gate.branch, caller.id.as_str());
    let log = branch.log;
    let catalog = caller.dispatcher.gate.catalog;
    let steps = catalog.specs.iter().chain(&*catalog.deferred).take_while(|_| caller.lane.is_steps);
    let bridge = Arc::new(Bridge {
        requests,
        is_rehearsal: caller.dispatcher.rehearsal.is_some(),
        dependencies: caller.dispatcher.gate.guards.dependencies.clone(),
        steps: steps.cloned().collect(),
    });
    let files = caller.files.get_or_init(|| Files::hosted(bridge.clone())).clone();
    let uid = &log.writer.info().uid;
    let first_attempt = log.view(|view| Some(view.ledger.get(id)?.first_attempt().clone()));
    let invocation = branch.progress(|turn| Some(turn.input.as_ref()?.1.invocation.clone()));
    let parts = ToolContextParts {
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
    };
    parts.with_files(files)
}

/// Answers one request, and tells whether it was an inner call.
pub(super) async fn serve(caller: &Caller<'_>, request: Request) -> bool {
    let (branch, id, name) = (caller.dispatcher.gate.branch, caller.id.as_str(), &caller.spec.name);
    let log = branch.log;
    let topic = Topic::journal(branch.id, name);
    if matches!(request, Request::Append(..) | Request::Read(..)) {
        caller.uses_journal.store(true, Relaxed);
    }
    let record = |data, blobs| {
        let mut record = Record::new(name, id, data);
        record.blobs = blobs;
        record
    };
    let is_rehearsal = caller.dispatcher.rehearsal.is_some();
    match request {
        Request::Append(.., answer) if is_rehearsal => {
            drop(answer.send(Ok(log.view(|view| view.seq))));
        }
        Request::AppendWithReceipt(.., answer) | Request::SaveCheckpoint(_, answer)
            if is_rehearsal =>
        {
            drop(answer.send(Ok(())));
        }
        Request::AppendWithReceipt(data, blobs, answer) => {
            lock(&caller.records).push(record(data, blobs));
            drop(answer.send(Ok(())));
        }
        Request::Append(data, blobs, answer) => {
            let push = || branch.push(EventKind::Record(record(data, blobs))).seq;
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
        Request::Progress(text) => log.emit(RunEvent::Progress { call: id.into(), text }),
        Request::Files(answer) => {
            let listing = log.with_files(|files| files.listing()).await.map(|mut listing| {
                caller.outer_files.iter().for_each(|outer| outer.overlay(&mut listing));
                listing
            });
            drop(answer.send(listing));
        }
        Request::Put(blob, bytes, answer) => {
            drop(answer.send(blob.write(&*log.writer, &bytes).await))
        }
        Request::Chunk(digest, index, answer) => {
            drop(answer.send(log.store.chunk(log.key(), &digest, index).await));
        }
        Request::Call(key, tool, arguments, answer) => {
            drop(answer.send(caller.call(key, &tool, arguments).await));
            return true;
        }
        Request::Pause(key, pause, answer) => drop(answer.send(caller.pause(key, &pause))),
        Request::OpenJob(key, pause, answer) => {
            drop(answer.send(caller.open_job(key, &pause).await));
        }
        Request::JobStarted(key, start, answer) => {
            drop(answer.send(caller.job_started(&key, start).await));
        }
    }
    false
}

fn check_record(data: &Value) -> Result<(), StoreError> {
    if too_deep(data) || json_size(data) > MAX_RECORD_BYTES {
        let why = "a record may have at most 64 MiB, nested at most 100 deep";
        return Err(StoreError::Invalid(why.into()));
    }
    Ok(())
}

/// The tool's end of the channel.
#[derive(Clone)]
struct Bridge {
    requests: mpsc::UnboundedSender<Request>,
    is_rehearsal: bool,
    dependencies: Arc<[Dependency]>,
    steps: Vec<Arc<ToolSpec>>,
}

impl Bridge {
    /// Returns a way to the session's stored bytes.
    fn blobs(&self) -> Files {
        Files::hosted(Arc::new(self.clone()))
    }

    async fn ask<T, E: From<StoreError>>(
        &self,
        request: impl FnOnce(Answer<T, E>) -> Request,
    ) -> Result<T, E> {
        let (answer, result) = oneshot::channel();
        let _ = self.requests.send(request(answer));
        result.await.map_err(|_| StoreError::Invalid("the tool's call has ended".into()))?
    }
}

#[async_trait]
impl Journal for Bridge {
    async fn append(&self, data: Value) -> Result<u64, StoreError> {
        self.append_with(data, Vec::new()).await
    }

    async fn append_with(&self, data: Value, blobs: Vec<Blob>) -> Result<u64, StoreError> {
        check_record(&data)?;
        self.ask(|answer| Request::Append(data, blobs, answer)).await
    }

    async fn append_with_receipt(&self, data: Value, blobs: Vec<Blob>) -> Result<(), StoreError> {
        check_record(&data)?;
        self.ask(|answer| Request::AppendWithReceipt(data, blobs, answer)).await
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

    async fn put(&self, bytes: Bytes) -> Result<Blob, StoreError> {
        self.blobs().put_blob(bytes).await
    }

    async fn get(&self, blob: &Blob) -> Result<Bytes, StoreError> {
        self.blobs().read_blob(blob).await
    }
}

#[async_trait]
impl FileHost for Bridge {
    async fn list(&self) -> Result<Listing, StoreError> {
        self.ask(Request::Files).await
    }

    async fn put(&self, blob: &Blob, bytes: Bytes) -> Result<(), StoreError> {
        self.ask(|answer| Request::Put(blob.clone(), bytes, answer)).await
    }

    async fn chunk(&self, digest: &str, index: u32) -> Result<Option<Bytes>, StoreError> {
        self.ask(|answer| Request::Chunk(digest.into(), index, answer)).await
    }
}

#[async_trait]
impl Gateway for Bridge {
    fn progress(&self, text: &str) {
        let _ = self.requests.send(Request::Progress(excerpt(text, MAX_PROGRESS_CHARS).into()));
    }

    async fn call(&self, key: &str, tool: &str, arguments: Value) -> Result<ToolOutput, ToolError> {
        self.ask(|answer| Request::Call(key.into(), tool.into(), arguments, answer)).await
    }

    async fn pause(&self, key: &str, pause: Pause) -> Result<Value, ToolError> {
        self.ask(|answer| Request::Pause(key.into(), pause, answer)).await
    }

    async fn open_job(&self, key: &str, pause: Pause) -> Result<Option<String>, ToolError> {
        self.ask(|answer| Request::OpenJob(key.into(), pause, answer)).await
    }

    async fn job_started(&self, key: &str, start: Result<(), ToolError>) -> Result<(), ToolError> {
        self.ask(|answer| Request::JobStarted(key.into(), start, answer)).await
    }

    fn is_rehearsal(&self) -> bool {
        self.is_rehearsal
    }

    fn dependencies(&self) -> &[Dependency] {
        &self.dependencies
    }

    fn steps(&self) -> &[Arc<ToolSpec>] {
        &self.steps
    }
}
