//! Runs that go on without whoever started them.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, Message, Part, SessionKey, SessionStore, StoreError,
    event::{self, Topic},
    store::Query,
};
use futures_util::StreamExt;
use tokio::sync::oneshot;

use super::{Input, Run, Session};
use crate::{control::RunHandle, error::RunError, log::RunEvent, turn::Turn};

impl Run {
    /// Starts the run, and lets it go on by itself once its start is on disk. Returns the position
    /// after which its events come, from which anyone can [follow](Session::follow) it.
    ///
    /// If this process dies, a [`Worker`](crate::Worker) on the same store continues the turn. An
    /// input whose [key](Input::key) has begun a detached turn before starts nothing, and gets that
    /// turn's position.
    pub async fn detach(mut self) -> Result<u64, RunError> {
        if self.has_started() {
            return Err(RunError::Input("detach a run before you read from it".into()));
        }
        self.session().check_detachable()?;
        self.handle().detach();
        let (begun, position) = oneshot::channel();
        tokio::spawn(async move {
            let first = loop {
                match self.next().await.unwrap_or(Err(RunError::Aborted)) {
                    Ok(RunEvent::Event(first)) => break Ok(first.seq - 1),
                    Ok(_) => {}
                    Err(error) => break Err(error),
                }
            };
            let _ = begun.send(first);
            self.read_unattended(|_| ()).await;
        });
        position.await.unwrap_or(Err(RunError::Aborted))
    }

    /// Reads a run that has no client. Only the program's log can hear of its failure.
    pub(crate) async fn read_unattended(mut self, mut see: impl FnMut(&Event)) {
        while let Some(event) = self.next().await {
            match event {
                Ok(RunEvent::Event(event)) => see(&event),
                Ok(_) | Err(RunError::Cancelled) => {}
                // Another writer has the session, or it is gone.
                Err(RunError::Store(
                    error @ (StoreError::Conflict(_) | StoreError::NotFound(_)),
                )) => {
                    tracing::debug!("a detached run gave way: {error}");
                }
                Err(error) => tracing::warn!("the run of {} failed: {error}", self.session().key()),
            }
        }
    }
}

impl Session {
    /// Returns the handle of the session's detached run, if this agent has it in this process.
    #[doc(hidden)]
    pub fn detached_run(&self) -> Option<RunHandle> {
        self.agent.detached.handle(self.key())
    }

    /// A worker has only the agent, so a handle's own plugins and dependencies would lapse.
    pub(super) fn check_detachable(&self) -> Result<(), RunError> {
        self.store()?;
        if self.plugins.is_empty() && self.dependencies.is_empty() {
            return Ok(());
        }
        let why = "a worker would go on without this handle's own plugins and dependencies; \
                   add them to the agent";
        Err(RunError::Input(why.into()))
    }
}

/// Logs that the turn is detached, if the run that is about to resume it is.
pub(super) fn note(turn: &Turn<'_>) {
    let log = turn.branch.log;
    if turn.interrupts.handle.is_detached() && !log.outline().is_detached() {
        log.push(None, EventKind::Detached);
    }
}

/// Returns the event of the turn that has this idempotency key, if there is one.
pub(super) async fn find_input(
    store: &dyn SessionStore,
    session: &SessionKey,
    key: &str,
) -> Result<Option<Arc<Event>>, StoreError> {
    match store.read(session, Query::topic(Topic::input(key)).limit(1)).await {
        Err(StoreError::NotFound(_)) => Ok(None),
        found => Ok(found?.pop()),
    }
}

/// Returns the start of the detached turn that this very input has begun, if it has. That needs no
/// writer, so a client that repeats its request is answered while the turn runs.
pub(super) async fn begun_before(
    store: &dyn SessionStore,
    session: &SessionKey,
    input: &Input,
    message: &Message,
) -> Result<Option<Arc<Event>>, StoreError> {
    let Some(key) = &input.key else { return Ok(None) };
    Ok(find_input(store, session, key).await?.filter(|event| {
        matches!(&event.kind, EventKind::Input(it) if it.detached && is_same(it, input, message))
    }))
}

/// Tells whether `input`, whose message is `sent`, is the one that was stored.
pub(super) fn is_same(stored: &event::Input, input: &Input, sent: &Message) -> bool {
    // A file gets its preview only on its way into the log.
    let is_same_part = |parts: (&Part, &Part)| match parts {
        (Part::File(a), Part::File(b)) => (a.name(), a.blob()) == (b.name(), b.blob()),
        (a, b) => a == b,
    };
    let (stored_parts, sent) = (stored.message.parts(), sent.parts());
    stored.target == input.target
        && (input.workflow.is_none() || stored.workflow == input.workflow)
        && stored_parts.len() == sent.len()
        && stored_parts.iter().zip(sent).all(is_same_part)
}
