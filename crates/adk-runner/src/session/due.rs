//! What a worker does with a session that was due, now that it holds it.

use adk_core::{
    EventKind, Outcome, Reason, StoreError,
    event::Claim,
    store::{Commit, SessionInfo},
    summary::Standing,
};
use adk_internal::now_ms;

use super::{
    Resume, Run, Session, cancel,
    driver::Start,
    queue::{self, Work},
    resume::{Next, resume},
};
use crate::{
    control::cancelled,
    error::RunError,
    turn::{Turn, by_the_evidence, recover},
};

impl Session {
    /// Makes the run that does whatever is due.
    pub(crate) fn run_due(&self, max_attempts: u32) -> Run {
        let run = Run::new(self.clone(), Start::Due { max_attempts });
        run.handle().detach();
        run
    }

    /// Tells whether a claimed session needs a run. Its queue may have only entries that are done
    /// with, and to open it for those could refuse a person's next turn.
    pub(crate) async fn has_work(&self, claimed: &SessionInfo) -> Result<bool, StoreError> {
        // An outline that is out of date, as after a change by SQL, is made again by opening.
        Ok(!claimed.outline.covers(claimed.events)
            || claimed.outline.due_ms().is_some_and(|due| due <= now_ms())
            || Work::find(&**self.store()?, self.key()).await?.is_some())
    }
}

/// Anything may have happened since the claim, so this goes by the log and the queue alone.
pub(super) async fn take_up(turn: &Turn<'_>, max_attempts: u32) -> Result<Next, RunError> {
    let log = turn.branch.log;
    let outline = log.outline();
    let is_due = outline.due_ms().is_some_and(|due| due <= now_ms());
    let (is_cancelled, message) = match Work::find(&*log.store, log.key()).await? {
        Some(Work::Cancel) => (true, None),
        Some(Work::Message(message)) if !is_due && !outline.holds_queue() => (false, Some(message)),
        _ if is_due => (false, None),
        _ => return Ok(Next::Nothing),
    };
    if outline.attempts() >= max_attempts {
        let why = format!("workers took it up {max_attempts} times, and it got no further");
        return park(turn, &why).await;
    }
    // This is stored before any tool or plugin runs, since one of those may kill the process.
    let claim = EventKind::Claimed(Claim::new(outline.attempts() + 1));
    log.commit_with(Commit::Written, || log.push(None, claim)).await?;

    if is_cancelled {
        cancel::end_turn(turn).await
    } else if let Some(message) = message {
        queue::begin_turn(turn, *message).await
    } else if outline.standing() == Some(Standing::Unfinished) && !outline.is_detached() {
        recover(turn).await;
        end(turn, cancelled("its run died; resume the turn to go on")).await
    } else {
        match resume(turn, &Resume::new()).await {
            Err(RunError::Input(why)) => park(turn, &why).await,
            next => next,
        }
    }
}

async fn park(turn: &Turn<'_>, why: &str) -> Result<Next, RunError> {
    tracing::warn!("{} is parked until someone resumes it: {why}", turn.branch.log.key());
    end(turn, Outcome::failed(Reason::Parked, why)).await
}

/// Logs an ending after which no worker goes on with the turn.
pub(super) async fn end(turn: &Turn<'_>, ending: Outcome) -> Result<Next, RunError> {
    let (log, ending) = (turn.branch.log, by_the_evidence(turn.branch, ending));
    log.commit_with(Commit::Synced, || log.push(None, EventKind::Ended(ending))).await?;
    Ok(Next::Nothing)
}
