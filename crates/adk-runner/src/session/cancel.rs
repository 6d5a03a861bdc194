//! Cancels a turn wherever it is: in a run of any process, asleep, or between two workers.

use adk_core::{
    EventKind, SessionKey, SessionStore, StoreError,
    store::{Query, Signal},
};

use super::{Run, Session, driver::Start, due, queue::Entry, resume::Next};
use crate::{
    control::cancelled,
    error::RunError,
    turn::{Turn, recover},
};

const PAGE: usize = 512;

impl Session {
    /// [Cancels](crate::RunHandle::cancel) the session's run, in whichever process it is. A turn
    /// that sleeps, or that a worker has yet to take up, is cancelled too, and no worker continues it.
    ///
    /// With neither a run nor such a turn, this fails with [`StoreError::Idle`].
    pub async fn cancel(&self) -> Result<(), RunError> {
        self.interrupt(Signal::Cancel).await
    }

    /// Cancels, and [interrupts running tools](crate::RunHandle::stop) too.
    pub async fn stop(&self) -> Result<(), RunError> {
        self.interrupt(Signal::Stop).await
    }

    async fn interrupt(&self, signal: Signal) -> Result<(), RunError> {
        let (store, key, info) = (self.store()?, self.key(), self.info().await?);
        if !info.outline.goes_on_by_itself() {
            return Ok(store.post(key, signal).await?);
        }
        // The signal may go to a process that has died, so the next worker has to find this too.
        let entry = Entry::Cancel { after: info.events }.stored()?;
        let id = entry.id.clone();
        let kept = store.enqueue(key, entry).await;
        match store.post(key, signal).await {
            Err(StoreError::Idle(_)) => {}
            posted => return Ok(posted.and(kept)?),
        }
        match Run::new(self.clone(), Start::Cancel).await {
            Err(RunError::Store(StoreError::Conflict(_))) => {
                // A worker was quicker, and may have read the queue before the entry was there.
                let _ = store.post(key, Signal::Cancel).await;
                Ok(kept?)
            }
            Ok(_) => Ok(store.dequeue(key, &id).await?),
            Err(error) => Err(error),
        }
    }
}

/// Ends the turn as cancelled, if a worker would otherwise go on with it.
pub(super) async fn end_turn(turn: &Turn<'_>) -> Result<Next, RunError> {
    let log = turn.branch.log;
    if !log.outline().goes_on_by_itself() {
        return Err(StoreError::Idle(log.key().clone()).into());
    }
    recover(turn).await;
    due::end(turn, cancelled("the run was cancelled")).await
}

/// Tells whether a cancel that was asked for at this position has nothing left to do: the turn
/// has stopped for good since, or a person has resumed it or begun another.
pub(super) async fn is_spent(
    store: &dyn SessionStore,
    key: &SessionKey,
    asked: u64,
) -> Result<bool, StoreError> {
    // The event at that position may be the claim of a run that has yet to resume.
    let (mut after, mut is_claimed) = (asked.saturating_sub(1), false);
    loop {
        let page = store.read(key, Query::public().after(after).limit(PAGE)).await?;
        let Some(last) = page.last() else { return Ok(false) };
        after = last.seq;
        for event in page.iter().filter(|event| event.branch.is_none()) {
            match &event.kind {
                EventKind::Claimed(_) => is_claimed = true,
                _ if event.seq == asked => {}
                EventKind::Resumed if is_claimed => is_claimed = false,
                EventKind::Resumed | EventKind::Input(_) => return Ok(true),
                EventKind::Ended(outcome) if !outcome.sleeps() => return Ok(true),
                _ => {}
            }
        }
    }
}
