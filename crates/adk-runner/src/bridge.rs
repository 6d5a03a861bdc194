//! Serves a running tool's context: its journal, its checkpoint and its inner calls.
//!
//! The tool reaches the log and the gate only through a channel. So dropping its future, at any
//! point, never leaves a commit or an inner call half done.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use adk_core::{
    EventKind, State, StoreError, ToolCall, ToolContext, ToolError, ToolOutput, ToolSpec,
    async_trait,
    event::{Record, Topic},
    internal::{digest, lock, too_deep},
    store::{Commit, Query},
    tool::{Gateway, Journal, JournalEntry, ToolContextParts},
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{gate::Lane, text::json_size, turn::Turn};

const MAX_RECORD_BYTES: usize = 64 << 20;
const MAX_INNER_CALLS: usize = 10_000;

/// The call on whose behalf a tool is entered.
pub(crate) struct Entrance<'a> {
    call: &'a ToolCall,
    pub(crate) spec: &'a ToolSpec,
    resumed: bool,
    may_ask: bool,
    pub(crate) lane: Lane,
    keys: Mutex<HashSet<String>>,
}

impl<'a> Entrance<'a> {
    /// `offered` names the tools that the model's step offered, if not all. Code gets no others.
    pub(crate) fn call(
        call: &'a ToolCall,
        spec: &'a ToolSpec,
        resumed: bool,
        offered: Option<&[String]>,
    ) -> Self {
        let allowed = spec.calls.iter().filter(|tool| offered.is_none_or(|all| all.contains(tool)));
        let lane = Lane::new(Some(allowed.cloned().collect()));
        Self { call, spec, resumed, may_ask: true, lane, keys: Mutex::default() }
    }

    /// A read-back has the call's context, but may call no tools and ask no one.
    pub(crate) fn look(call: &'a ToolCall, spec: &'a ToolSpec) -> Self {
        Self { may_ask: false, ..Self::call(call, spec, true, Some(&[])) }
    }
}

type Answer<T, E = StoreError> = oneshot::Sender<Result<T, E>>;

pub(crate) enum Request {
    Append(Value, Answer<u64>),
    Read(u64, usize, Answer<Vec<JournalEntry>>),
    Checkpoint(Answer<Option<Vec<u8>>>),
    SaveCheckpoint(Vec<u8>, Answer<()>),
    Call(String, String, Value, Answer<ToolOutput, ToolError>),
    Confirm(String, String, Answer<(), ToolError>),
}

impl Turn<'_> {
    pub(crate) fn tool_context(
        &self,
        entrance: &Entrance<'_>,
        requests: mpsc::UnboundedSender<Request>,
        changes: Arc<Mutex<State>>,
    ) -> ToolContext {
        let (log, id) = (self.log(), &entrance.call.id);
        let bridge = Arc::new(Bridge(requests));
        let uid = &log.writer.info().uid;
        let (branch, first_attempt, invocation) = log.view(|view| {
            let call = view.ledger.get(id);
            let branch = call.and_then(|call| call.branch.clone());
            let first = call.and_then(|call| call.started.as_ref()?.retry_of.clone());
            let input = view.thread(branch.as_deref()).turn.input.as_ref();
            (branch, first, input.map(|(_, input)| input.invocation.clone()))
        });
        ToolContext::from(ToolContextParts {
            session: log.key().clone(),
            conversation: branch.map_or_else(|| uid.clone(), |branch| format!("{uid}-{branch}")),
            invocation: invocation.unwrap_or_default(),
            call: id.clone(),
            idempotency_key: format!("{uid}-{}", first_attempt.as_ref().unwrap_or(id)),
            resumed: entrance.resumed,
            state: log.state(),
            changes,
            journal: bridge.clone(),
            gateway: Some(bridge),
        })
    }

    /// Answers one request, and tells whether it was an inner call.
    pub(crate) async fn serve(&self, entrance: &Entrance<'_>, request: Request) -> bool {
        let (log, ToolCall { id, name, .. }) = (self.log(), entrance.call);
        let branch = self.call(id).and_then(|call| call.branch);
        let topic = Topic::journal(branch.as_deref(), name);
        match request {
            Request::Append(data, answer) => {
                let record = EventKind::Record(Record::new(name, id, data));
                let push = || log.push(branch.as_deref(), record).seq;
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
                drop(answer.send(self.inner_call(entrance, key, &tool, arguments).await));
                return true;
            }
            Request::Confirm(_, _, answer) if !entrance.may_ask => {
                drop(answer.send(Err(ToolError::failed("a read-back cannot ask a person"))));
            }
            Request::Confirm(key, question, answer) => {
                let confirm = |id| self.confirm(entrance.call, &entrance.lane, id, &question);
                drop(answer.send(entrance.claim(key).and_then(confirm)));
            }
        }
        false
    }

    async fn inner_call(
        &self,
        entrance: &Entrance<'_>,
        key: String,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, ToolError> {
        let call = ToolCall::new(entrance.claim(key)?, tool, &arguments);
        let signature = digest(tool, &arguments);
        if let Some(known) = self.call(&call.id).filter(|known| !known.call.arguments.is_empty())
            && known.call.parsed_arguments().map(|a| digest(&known.call.name, &a)).ok()
                != Some(signature)
        {
            return Err(ToolError::failed("this call differs from the one made here before"));
        }
        // Whether a call that was cut off by the store had its effect is for recovery to say.
        self.pass(call.clone(), &entrance.lane).await?;

        let Some(known) = self.call(&call.id).filter(|known| known.receipt.is_some()) else {
            return Err(ToolError::suspend(format!("`{tool}` waits for approval")));
        };
        let in_doubt = self.log().view(|v| v.doubts.iter().any(|d| d.result.call == call.id));
        match (known.settled, &known.receipt) {
            (Some(false), _) => Err(ToolError::failed("the call did not take effect")),
            (_, Some(receipt)) if !receipt.result.is_error => {
                let mut output = ToolOutput::new(receipt.result.content.clone());
                output.images.clone_from(&receipt.result.images);
                Ok(output)
            }
            (None, Some(receipt)) => {
                let content = &receipt.result.content;
                let message = content["error"].as_str().map_or(receipt.result.text(), Into::into);
                Err(if in_doubt {
                    ToolError::uncertain(format!("{message} It may or may not have taken effect."))
                } else {
                    ToolError::failed(message)
                })
            }
            // The effect is confirmed, but its result was lost.
            _ => Ok(ToolOutput::new(Value::Null)),
        }
    }
}

impl Entrance<'_> {
    /// Returns the id of the inner call with this key.
    fn claim(&self, key: String) -> Result<String, ToolError> {
        let id = format!("{}.{key}", self.call.id);
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let mut keys = lock(&self.keys);
        if !(1..=32).contains(&key.len()) || !key.chars().all(plain) {
            Err(ToolError::failed("an inner call's key must be 1 to 32 letters, digits, _ or -"))
        } else if keys.len() >= MAX_INNER_CALLS {
            Err(ToolError::failed(format!("one call may make at most {MAX_INNER_CALLS} others")))
        } else if !keys.insert(key) {
            Err(ToolError::failed("each inner call needs a key of its own"))
        } else {
            Ok(id)
        }
    }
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
