//! One run from end to end: open the session, settle it, start or resume a turn, run the loop.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, MemoryStore, Message, Outcome, Reason, Status,
    event::{self, Decision, Topic},
    store::{Commit, Query},
};

use crate::{
    Input, Resume, RunError, RunEvent, RunHandle, Session,
    control::Phase,
    gate::CONFIRM,
    log::Log,
    outbox::Outbox,
    turn::{Scope, Turn},
    view::{View, ViewCache},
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
    let (agent, key) = (&*session.agent.0, session.key());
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
        for run in agent.abandoned(key).iter().filter(|run| !run.is(&handle)) {
            run.finished().await;
        }
        agent.tools.catalog().await
    };
    let catalog = tokio::select! {
        biased;
        catalog = prepare => catalog.map_err(RunError::Tools)?,
        () = handle.reached(Phase::Cancelled) => return Err(RunError::Cancelled),
    };
    let log = Log::open(store, key, &views, agent.window.is_some(), outbox).await?;

    let scope = Scope { log: &log, handle: &handle, session: &session };
    let turn = Turn::root(&scope, catalog);
    let work = async {
        let runs = match (start, message) {
            (Start::Input(input), Some(message)) => turn.begin(input, message).await?,
            (Start::Resume(resume), _) => turn.resume(&resume).await?,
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

impl Turn<'_> {
    /// Starts a turn, unless its key has been seen. Returns whether the loop is to run.
    async fn begin(&self, input: Input, message: Message) -> Result<bool, RunError> {
        let log = self.log();
        if let Some(key) = &input.key
            && let Some(first) =
                log.store.read(log.key(), Query::topic(Topic::input(key))).await?.first()
        {
            return self.repeat(first, &input, &message).await;
        }

        self.recover().await;
        if self.progress(|turn| {
            turn.input.is_some() && turn.ended.as_ref().is_none_or(|e| e.status == Status::Waiting)
        }) {
            self.close_under(None, "a new turn began first");
            let ending = Outcome::failed(Reason::Abandoned, "a new turn began before it ended");
            log.push(None, EventKind::Ended(self.judge(ending)));
        }
        let mut start = event::Input::new(message);
        (start.key, start.target) = (input.key, input.target);
        self.open(start, input.state).await;
        Ok(true)
    }

    /// Answers an input whose idempotency key began the turn at `first`.
    async fn repeat(&self, first: &Event, input: &Input, sent: &Message) -> Result<bool, RunError> {
        if !matches!(&first.kind, EventKind::Input(i) if i.message == *sent && i.target == input.target)
        {
            let why = "this idempotency key was used for a different input; use a new key";
            return Err(RunError::Input(why.into()));
        }
        if self.progress(|turn| turn.input.as_ref().is_some_and(|(seq, _)| *seq == first.seq)) {
            return self.resume(&Resume::new()).await;
        }
        self.report_ending(first.seq).await
    }

    /// Applies a person's decisions to the latest turn. Returns whether the loop is to run.
    async fn resume(&self, resume: &Resume) -> Result<bool, RunError> {
        let log = self.log();
        let (start, ended) =
            self.progress(|turn| (turn.input.as_ref().map(|(seq, _)| *seq), turn.ended.clone()));
        let start =
            start.ok_or_else(|| RunError::Input(format!("{} has no turn to resume", log.key())))?;
        let before = log.view(|view| view.seq);
        self.check_tools_of_open_calls()?;
        self.recover().await;
        let decisions = log.view(|view| decisions(view, resume)).map_err(RunError::Input)?;
        for decision in decisions {
            log.push(None, EventKind::Decided(decision));
        }
        for settlement in &resume.settlements {
            log.push(None, EventKind::Settled(settlement.clone()));
        }

        let changed = log.view(|view| view.seq) > before;
        match ended {
            Some(ended)
                if !changed && (!ended.is_resumable() || ended.status == Status::Waiting) =>
            {
                self.report_ending(start).await
            }
            Some(ended) if !ended.is_resumable() => {
                let ending = EventKind::Ended(self.judge(ended));
                log.commit_with(Commit::Synced, || log.push(None, ending)).await?;
                Ok(false)
            }
            _ => {
                log.commit_with(Commit::Synced, || log.push(None, EventKind::Resumed)).await?;
                self.scope.handle.count_earlier(self.progress(|turn| turn.clarifications));
                Ok(true)
            }
        }
    }

    /// A resume with the wrong configuration would otherwise use up approvals on unknown tools.
    fn check_tools_of_open_calls(&self) -> Result<(), RunError> {
        let missing = self.log().view(|view| {
            let mut held = view
                .ledger
                .under(None)
                .filter(|call| call.branch.is_none() && call.receipt.is_none() && call.is_paused());
            let unknown = |name: &str| name != CONFIRM && self.catalog.get(name).is_none();
            held.find(|call| unknown(&call.call.name)).map(|call| call.call.clone())
        });
        missing.map_or(Ok(()), |call| {
            Err(RunError::Input(format!(
                "call {} waits for the tool {:?}, which this agent does not have; resume with the \
                 configuration that began the turn",
                call.id, call.name
            )))
        })
    }

    /// Sends the caller the stored ending of the turn that began at `start`.
    async fn report_ending(&self, start: u64) -> Result<bool, RunError> {
        let log = self.log();
        let (mut after, mut ending) = (start, None);
        'turn: loop {
            let page = log.store.read(log.key(), Query::public().after(after).limit(64)).await?;
            let Some(last) = page.last() else { break };
            after = last.seq;
            for event in page.into_iter().filter(|event| event.branch.is_none()) {
                match event.kind {
                    EventKind::Input(_) => break 'turn,
                    EventKind::Ended(_) => ending = Some(event),
                    _ => {}
                }
            }
        }
        log.emit(RunEvent::Event(ending.ok_or(RunError::Aborted)?));
        Ok(false)
    }
}

/// Checks what a person said against the view, and returns a decision for each call it covers.
fn decisions(view: &View, resume: &Resume) -> Result<Vec<Decision>, String> {
    let doubts = view.doubts.iter().map(|doubt| &*doubt.result.call).collect();
    unnamed(doubts, resume.settlements.iter().map(|s| &*s.call), "uncertain")?;
    let waiting = view.ledger.waiting(None).map(|request| &*request.call.id).collect();
    let rest = unnamed(waiting, resume.decisions.iter().map(|d| &*d.call), "waiting")?;
    let rest = rest.into_iter().filter_map(|call| Some(Decision::new(call, resume.rest?)));
    Ok(resume.decisions.iter().cloned().chain(rest).collect())
}

/// Returns the calls of `known` that are not named. Each name must be known, and used once.
fn unnamed<'a>(
    known: Vec<&'a str>,
    named: impl Iterator<Item = &'a str>,
    state: &str,
) -> Result<Vec<&'a str>, String> {
    let mut rest = known.clone();
    for call in named {
        match rest.iter().position(|id| *id == call) {
            Some(index) => drop(rest.remove(index)),
            None if known.contains(&call) => return Err(format!("call {call:?} is named twice")),
            None if known.is_empty() => {
                return Err(format!("call {call:?} is not {state}, and no other call is"));
            }
            None => return Err(format!("call {call:?} is not {state}; these are: {known:?}")),
        }
    }
    Ok(rest)
}
