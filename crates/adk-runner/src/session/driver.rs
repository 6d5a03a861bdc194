//! One run from end to end: open the session, settle it, start or resume a turn, run the loop.

use std::sync::{Arc, OnceLock};

use adk_core::{MemoryStore, Status, store::Query};
use futures_util::future::try_join_all;

use super::{
    Input, Resume, Session,
    begin::begin,
    cancel, compact, detach, due,
    resume::{Next, resume, take_up_ready_turn},
};
use crate::{
    catalog::Current,
    control::{Phase, RunHandle, Setback, when_woken},
    error::RunError,
    hooks::Steering,
    log::{Log, Outbox, RunEvent, ViewCache},
    turn::{Definition, Inbox, Shared, Turn},
};

pub(crate) enum Start {
    Input(Input),
    Resume(Resume),
    /// Do what is due, unless workers have made this many attempts at it.
    Due {
        max_attempts: u32,
    },
    /// End a turn that a worker would otherwise go on with.
    Cancel,
    /// Move the window as far as it goes, between turns.
    Compact,
}

pub(crate) async fn drive(
    session: Session,
    mut start: Start,
    handle: RunHandle,
    outbox: Arc<Outbox>,
) -> Result<(), RunError> {
    let (agent, key) = (&*session.agent, session.key());
    let (store, views) = match &agent.store {
        Some(store) => (store.clone(), agent.views.clone()),
        None => (Arc::new(MemoryStore::new()) as _, Arc::new(ViewCache::default())),
    };
    let plugins = session.all_plugins();
    let prepare = async {
        let message = match &mut start {
            Start::Input(input) => Some(input.accept(key, &plugins).await?),
            // Resuming a session that does not exist must not make it.
            _ => store.read(key, Query::public().limit(0)).await.map(|_| None)?,
        };
        for run in agent.dropped.holding(key).iter().filter(|run| !run.is(&handle)) {
            run.finished().await;
        }
        let catalog = agent.tools.catalog().await.map_err(RunError::Tools)?;
        Ok::<_, RunError>((message, catalog, list_team(agent).await.map_err(RunError::Tools)?))
    };
    let (message, catalog, team) = tokio::select! {
        biased;
        prepared = prepare => prepared?,
        () = handle.reached(Phase::Cancelled) => return Err(RunError::Cancelled),
    };
    if let (true, Start::Input(input), Some(message)) = (handle.is_detached(), &start, &message)
        && let Some(first) = detach::begun_before(&*store, key, input, message).await?
    {
        outbox.send(RunEvent::Event(first));
        return Ok(());
    }
    let mut log = Log::open(store, key, &views, agent.prompt.folding(), outbox.clone()).await?;
    if !agent.team.is_empty() {
        log.team =
            [&session.agent].into_iter().chain(&agent.team).map(|it| it.name.clone()).collect();
    }
    let _registration =
        handle.is_detached().then(|| agent.detached.register(log.writer.info(), &handle, &outbox));

    let shared = Shared {
        log: &log,
        handle: &handle,
        steering: Steering::new(&log, &plugins),
        inbox: Inbox::new(&log, &handle),
        setback: OnceLock::new(),
        dependencies: &session.dependencies,
        output: session.output.as_ref(),
        priority: session.priority,
        stand_in: session.stand_in.as_deref(),
    };
    let turn = Turn::root(&shared, agent, catalog, team, &plugins);
    let work = async {
        let is_resume = matches!(start, Start::Resume(_));
        let next = match (start, message) {
            (Start::Input(input), Some(message)) => begin(&turn, input, message).await?,
            (Start::Resume(answers), _) => {
                detach::note(&turn);
                resume(&turn, &answers).await?
            }
            (Start::Due { max_attempts }, _) => due::take_up(&turn, max_attempts).await?,
            (Start::Cancel, _) => cancel::end_turn(&turn).await?,
            (Start::Compact, _) => compact::compact(&turn).await?,
            (Start::Input(_), None) => Next::Nothing,
        };
        let mut opening = match next {
            Next::Begin(opening) => Some(*opening),
            Next::GoOn => None,
            Next::Nothing => return Ok(()),
        };
        let outcome = loop {
            let outcome = shared.inbox.during(turn.run(opening.take())).await?;
            // Whoever sent a message waits for the outcome of that turn, and of no other.
            let may_go_on = is_resume
                && matches!(outcome.status, Status::Completed | Status::Waiting)
                && turn.interrupts.ending_or_setback().is_none();
            if !(may_go_on && take_up_ready_turn(&turn).await?) {
                break outcome;
            }
        };
        match shared.setback.get() {
            Some(Setback::Model(error)) if outcome.status == Status::Failed => {
                Err(error.clone().into())
            }
            _ => Ok(()),
        }
    };
    let inbox = async {
        loop {
            handle.receive(log.writer.receive().await);
        }
    };
    let result = tokio::select! {
        biased;
        never = when_woken(inbox) => never,
        result = work => result,
    };
    drop(turn);
    drop(shared);
    log.close(&views).await;
    // The session may have been deleted meanwhile.
    session.make_room().await.unwrap_or_default();
    result
}

/// Lists the tools of the team's other agents.
async fn list_team(first: &Definition) -> Result<Vec<Current>, String> {
    let everyone = || [first].into_iter().chain(first.team.iter().map(|member| &**member));
    for agent in everyone() {
        let is_unknown = |name: &&String| everyone().all(|known| known.name != **name);
        if let Some(name) = agent.targets.iter().find(is_unknown) {
            return Err(format!(
                "the agent {:?} hands off to {name:?}, but the team of {:?} has no such agent",
                agent.name, first.name
            ));
        }
    }
    try_join_all(first.team.iter().map(|member| member.tools.catalog())).await
}
