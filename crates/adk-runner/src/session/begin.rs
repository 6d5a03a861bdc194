//! Starts a turn from an input.

use adk_core::{Event, EventKind, Message, Outcome, Reason, Status, event::Topic, store::Query};

use super::{
    Input, detach,
    input::{preview_stored, store_files},
    kept::keeps_latest,
    resume::{Next, report_ending, resume_latest},
};
use crate::{
    call::Receipts,
    error::RunError,
    log::{Branch, View},
    turn::{Opening, Output, Turn, by_the_evidence, handoff, recover, workflow},
};

/// Starts a turn, unless its key has been seen.
pub(super) async fn begin(
    turn: &Turn<'_>,
    input: Input,
    message: Message,
) -> Result<Next, RunError> {
    let log = turn.branch.log;
    let message = preview_stored(log, message).await?;
    if let Some(key) = &input.key
        && let Some(first) =
            log.store.read(log.key(), Query::topic(Topic::input(key))).await?.first()
    {
        return repeat(turn, first, &input, &message).await;
    }

    let workflow = input.workflow.clone().or_else(|| turn.agent.workflow.clone());
    if let Some(name) = &workflow {
        workflow::call_for(turn, name, &message).map_err(RunError::Input)?;
    }
    let message = store_files(log, message).await?;
    recover(turn).await;
    // Whoever queued a message may not have known that the turn before it would come to wait.
    let usually = turn.agent.keeps_waiting || input.was_queued;
    let keeps = log.view(|view| keeps_latest(view, input.keeps_waiting, usually))?;
    if !keeps {
        // The model will read that its handoff went through.
        if let Ok(in_charge) = turn.in_charge() {
            handoff::complete(in_charge);
        }
        abandon(turn.branch, "a new turn began");
    }
    let (mut start, state) = input.into_event(message);
    start.detached = turn.interrupts.handle.is_detached();
    start.schema.take_if(|_| workflow.is_some());
    start.workflow = workflow;
    let schema = start.schema.clone().filter(|_| !turn.catalog.completes());
    let demand = schema.map(|schema| format!("[{}]", Output::of_schema(schema.into()).demand()));
    start.notice =
        [log.view(View::fork_notice), demand].into_iter().flatten().reduce(|a, b| a + "\n\n" + &b);
    log.view(|view| view.list_kept(&mut start, keeps));
    Ok(Next::Begin(Box::new(Opening { input: start, state })))
}

/// Closes what the latest turn left open, and ends it if it has not ended.
pub(super) fn abandon(branch: Branch<'_>, cause: &str) {
    let ended = branch.progress(|turn| turn.ended.clone());
    let failure = ended.filter(|ended| ended.reason == Some(Reason::WorkflowFailed));
    let why = failure.map_or_else(|| format!("{cause} first"), |failure| failure.detail);
    Receipts(branch).close_under(None, &why);
    if branch.progress(|turn| {
        turn.input.is_some() && turn.ended.as_ref().is_none_or(|e| e.status == Status::Waiting)
    }) {
        let ending = Outcome::failed(Reason::Abandoned, format!("{cause} before it ended"));
        branch.push(EventKind::Ended(by_the_evidence(branch, ending)));
    }
}

/// Answers an input whose idempotency key began the turn at `first`.
async fn repeat(
    turn: &Turn<'_>,
    first: &Event,
    input: &Input,
    sent: &Message,
) -> Result<Next, RunError> {
    if !matches!(&first.kind, EventKind::Input(i) if i.message == *sent && detach::is_same(i, input, sent))
    {
        return Err(reused_key());
    }
    if turn.branch.progress(|turn| turn.input.as_ref().is_some_and(|(seq, _)| *seq == first.seq)) {
        detach::note(turn);
        return resume_latest(turn).await;
    }
    report_ending(turn.branch.log, first.seq).await
}

pub(super) fn reused_key() -> RunError {
    RunError::Input("this idempotency key was used for a different input; use a new key".into())
}
