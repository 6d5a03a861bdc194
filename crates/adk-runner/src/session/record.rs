//! Stores answers without running anything, whoever has the session.

use std::{sync::Arc, time::Duration};

use adk_core::{
    EventKind, SessionStore, StoreError,
    event::{Decision, Topic},
    store::{Commit, Query, Signal},
};
use tokio::time::{Instant, sleep};

use super::{Resume, Session};
use crate::{
    error::RunError,
    gate::answers,
    log::{Branch, Log, View},
    turn::by_the_evidence,
};

/// How long a writer may take to log what was posted to it.
const PATIENCE: Duration = Duration::from_secs(30);
/// A run that is starting or ending does not hear a signal, so each is posted again this often.
const POST_EVERY: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(25);

/// What has been checked against the log, and is not in it yet.
struct Unlogged {
    signals: Vec<Signal>,
    /// The position up to which the log has been searched for them.
    seq: u64,
    posted: Option<Instant>,
}

impl Session {
    /// Logs decisions, answers and standing approvals, and returns once they are stored.
    ///
    /// A run that has the session, in any process, logs them and acts on them. Otherwise nothing
    /// runs: a turn that can go on is [due](adk_core::Outcome::due_ms) at once, for a worker or for
    /// [`resume`](Self::resume). Settling and rehearsing need `resume`.
    pub async fn record(&self, answers: Resume) -> Result<(), RunError> {
        if answers.rehearses || !answers.settlements.is_empty() {
            let why = "settling and rehearsing need a run; resume the session instead";
            return Err(RunError::Input(why.into()));
        }
        let store = self.store()?;
        // Opening a session that does not exist would make it.
        store.read(&self.key, Query::public().limit(0)).await?;
        answers.check_tools(&self.agent).await?;

        let (views, folding) = (&self.agent.views, self.agent.prompt.folding());
        let (began, mut unlogged) = (Instant::now(), None);
        loop {
            match Log::open(store.clone(), &self.key, views, folding, Arc::default()).await {
                Ok(log) => {
                    let written = self.write(&log, &answers, unlogged).await;
                    log.close(views).await;
                    return written;
                }
                Err(StoreError::Conflict(_)) if began.elapsed() < PATIENCE => {}
                Err(error) => return Err(error.into()),
            }
            let mut left = match unlogged.take() {
                Some(left) => left,
                None => {
                    let view = View::load(&**store, &self.key, folding).await?;
                    Unlogged { signals: answers.signals(&view)?, seq: view.seq, posted: None }
                }
            };
            self.post(&**store, &mut left).await?;
            sleep(LOOK_EVERY).await;
            self.strike_logged(&**store, &mut left).await?;
            if left.signals.is_empty() {
                return Ok(());
            }
            unlogged = Some(left);
        }
    }

    /// Logs the result of a job for which nothing waits, and tells whether the job had none before.
    pub(crate) async fn record_late(&self, result: Decision) -> Result<bool, StoreError> {
        let (store, views, began) = (self.store()?, &self.agent.views, Instant::now());
        let earlier = Query::topic(Topic::answer(&result.call)).limit(1);
        let log = loop {
            if !store.read(&self.key, earlier.clone()).await?.is_empty() {
                return Ok(false);
            }
            let folding = self.agent.prompt.folding();
            match Log::open(store.clone(), &self.key, views, folding, Arc::default()).await {
                Err(StoreError::Conflict(_)) if began.elapsed() < PATIENCE => {
                    sleep(LOOK_EVERY).await;
                }
                opened => break opened?,
            }
        };
        let mut written = store.read(&self.key, earlier).await.map(|found| found.is_empty());
        if written == Ok(true) {
            log.watch(None, &self.all_plugins());
            let push = || log.push(None, EventKind::Decided(result));
            written = log.commit_with(Commit::Synced, push).await.map(|_| true);
        }
        log.close(views).await;
        written
    }

    async fn write(
        &self,
        log: &Log,
        answers: &Resume,
        posted: Option<Unlogged>,
    ) -> Result<(), RunError> {
        let signals = match posted {
            Some(mut left) => {
                self.strike_logged(&*log.store, &mut left).await?;
                let check = |signal| log.view(|view| answers::check(view, signal));
                left.signals.iter().try_for_each(check).map_err(RunError::Input)?;
                left.signals
            }
            None => log.view(|view| answers.signals(view))?,
        };
        if signals.is_empty() {
            return Ok(());
        }
        log.watch(None, &self.all_plugins());
        for signal in signals {
            answers::take(log, signal);
        }
        // The ending says what waits, and when the session is due.
        let branch = Branch { log, id: None };
        if let Some(ended) = branch.progress(|turn| turn.ended.clone()) {
            branch.push(EventKind::Ended(by_the_evidence(branch, ended)));
        }
        Ok(log.commit_with(Commit::Synced, || ()).await?)
    }

    async fn post(&self, store: &dyn SessionStore, left: &mut Unlogged) -> Result<(), StoreError> {
        if left.posted.is_some_and(|posted| posted.elapsed() < POST_EVERY) {
            return Ok(());
        }
        left.posted = Some(Instant::now());
        for signal in left.signals.iter().take(Signal::INBOX_LIMIT / 2) {
            match store.post(&self.key, signal.clone()).await {
                // The writer has gone, or its inbox is full for now.
                Err(StoreError::Idle(_) | StoreError::Invalid(_)) => break,
                posted => posted?,
            }
        }
        Ok(())
    }

    /// Takes out what the log has by now. It fails if a call has ended in another way.
    async fn strike_logged(
        &self,
        store: &dyn SessionStore,
        left: &mut Unlogged,
    ) -> Result<(), RunError> {
        for event in store.read(&self.key, Query::public().after(left.seq)).await? {
            left.seq = event.seq;
            left.signals.retain(|signal| match (signal, &event.kind) {
                (Signal::Decide(sent), EventKind::Decided(logged)) => {
                    !logged.says_the_same_as(sent)
                }
                (Signal::Allow(sent), EventKind::Allowed(logged)) => sent != logged,
                _ => true,
            });
            let call = match &event.kind {
                EventKind::Decided(decision) => &decision.call,
                EventKind::Receipt(receipt) => &receipt.result.call,
                _ => continue,
            };
            if left.signals.iter().any(|it| matches!(it, Signal::Decide(it) if it.call == *call)) {
                return Err(RunError::Input(format!("call {call:?} is not waiting any more")));
            }
        }
        Ok(())
    }
}
