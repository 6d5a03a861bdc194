//! One run from end to end: open the session, settle it, start or resume a turn, run the loop.

use std::sync::Arc;

use adk_core::{MemoryStore, store::Query};

use super::{Input, Resume, Session, begin::begin, resume::resume};
use crate::{
    control::{Phase, RunHandle},
    error::RunError,
    log::{Log, Outbox, ViewCache},
    turn::{Shared, Turn},
};

pub(crate) enum Start {
    Input(Input),
    Resume(Resume),
}

pub(crate) async fn drive(
    session: Session,
    start: Start,
    handle: RunHandle,
    outbox: Arc<Outbox>,
) -> Result<(), RunError> {
    let (agent, key) = (&*session.agent, session.key());
    let (store, views) = match &agent.store {
        Some(store) => (store.clone(), agent.views.clone()),
        None => (Arc::new(MemoryStore::new()) as _, Arc::new(ViewCache::default())),
    };
    let message = match &start {
        Start::Input(input) => Some(input.message()?),
        // Resuming a session that does not exist must not make it.
        Start::Resume(_) => store.read(key, Query::public().limit(0)).await.map(|_| None)?,
    };
    let prepare = async {
        for run in agent.dropped.holding(key).iter().filter(|run| !run.is(&handle)) {
            run.finished().await;
        }
        agent.tools.catalog().await
    };
    let catalog = tokio::select! {
        biased;
        catalog = prepare => catalog.map_err(RunError::Tools)?,
        () = handle.reached(Phase::Cancelled) => return Err(RunError::Cancelled),
    };
    let log = Log::open(store, key, &views, agent.prompt.window.is_some(), outbox).await?;

    let (priority, stand_in) = (session.priority, session.stand_in.as_deref());
    let shared = Shared { log: &log, handle: &handle, priority, stand_in };
    let turn = Turn::root(&shared, agent, catalog, session.all_plugins());
    let work = async {
        let runs = match (start, message) {
            (Start::Input(input), Some(message)) => begin(&turn, input, message).await?,
            (Start::Resume(answers), _) => resume(&turn, &answers).await?,
            (Start::Input(_), None) => false,
        };
        if runs { turn.run().await?.1.map_or(Ok(()), |error| Err(error.into())) } else { Ok(()) }
    };
    let inbox = async {
        loop {
            handle.receive(log.writer.receive().await);
        }
    };
    let result = tokio::select! {
        biased;
        never = inbox => never,
        result = work => result,
    };
    drop(turn);
    log.close(&views).await;
    result
}
