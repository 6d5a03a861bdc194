//! A call that has been sent, and what the server says until it answers.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::ToolContext;
use adk_internal::lock;
use rmcp::ServiceError;
use serde_json::{Value, json};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    connection::{Connection, Pending},
    inbox::{Notice, Watch},
    redact::Secrets,
};

/// How long a call is kept open while its question waits for a person.
const LONGEST_HOLD: Duration = Duration::from_secs(60 * 60);

/// Dropping a call that has not ended tells the server to cancel it.
pub(crate) struct Call {
    pending: Pending,
    watch: Watch,
    /// Where the answer to the latest question goes.
    reply: Option<oneshot::Sender<Value>>,
}

pub(crate) enum Step {
    /// The server waits for an answer to this elicitation.
    Asked(Value),
    Ended(Result<Value, ServiceError>),
}

impl Call {
    pub(crate) async fn send(
        connection: &Arc<Connection>,
        method: &str,
        params: Value,
    ) -> Result<Self, ServiceError> {
        let watch = connection.inbox.watch();
        let pending = connection.send(method, params).await?;
        if let Some(handle) = &pending.handle {
            watch.sent_as(json!(handle.id), json!(handle.progress_token));
        }
        Ok(Self { pending, watch, reply: None })
    }

    pub(crate) fn connection(&self) -> &Arc<Connection> {
        &self.pending.connection
    }

    /// Passes on progress until the server asks or answers.
    pub(crate) async fn next(&mut self, context: &ToolContext, secrets: &Secrets) -> Step {
        loop {
            tokio::select! {
                biased;
                Some(notice) = self.watch.notices.recv() => match notice {
                    Notice::Progress(text) => context.progress(&secrets.line(&text)),
                    Notice::Question(question, reply) => {
                        self.reply = Some(reply);
                        return Step::Asked(question);
                    }
                },
                result = self.pending.answer() => return Step::Ended(result),
            }
        }
    }

    /// Answers the latest question, and tells whether the server was still waiting for that.
    pub(crate) fn reply(&mut self, result: Value) -> bool {
        self.watch.answered();
        let is_open = self.pending.handle.as_ref().is_some_and(|handle| handle.rx.is_empty())
            && !self.connection().is_closed();
        is_open && self.reply.take().is_some_and(|reply| reply.send(result).is_ok())
    }
}

/// The calls whose questions wait for a person, so that an answer can reach the call that asked.
#[derive(Default)]
pub(crate) struct HeldCalls(Arc<Mutex<Calls>>);

/// Each call, with the task that lets it go in the end.
type Calls = HashMap<Key, (Call, JoinHandle<()>)>;

/// A conversation's id and a call's.
type Key = (String, String);

fn key(context: &ToolContext) -> Key {
    (context.conversation_id().into(), context.call_id().into())
}

impl HeldCalls {
    pub(crate) fn keep(&self, context: &ToolContext, call: Call) {
        let (calls, expired) = (Arc::downgrade(&self.0), key(context));
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(LONGEST_HOLD).await;
            calls.upgrade().map(|calls| lock(&calls).remove(&expired));
        });
        lock(&self.0).insert(key(context), (call, expiry));
    }

    pub(crate) fn take(&self, context: &ToolContext) -> Option<Call> {
        let (call, expiry) = lock(&self.0).remove(&key(context))?;
        expiry.abort();
        Some(call)
    }
}
