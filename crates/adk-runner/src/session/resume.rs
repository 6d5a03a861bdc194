//! Takes up the latest turn, with what a person has said to it.

use std::sync::Arc;

use adk_core::{
    EventKind, Outcome, Reason, Status,
    event::{CallStatus, Coverage, Receipt, Settlement, Topic},
    store::{Commit, Query},
};

use super::{Resume, answers::unnamed, kept, rehearse::rehearse};
use crate::{
    call::{Receipts, is_pause},
    control::cancelled,
    error::RunError,
    gate::answers::{expire, take},
    log::{Approval, Call, Log, RunEvent, View},
    turn::{Opening, Turn, by_the_evidence, recover},
};

/// What is left for the loop to do.
pub(super) enum Next {
    Begin(Box<Opening>),
    GoOn,
    /// The caller has been sent an ending.
    Nothing,
}

/// Applies what a person has said, and goes on with the latest turn or with a kept one.
pub(super) async fn resume(turn: &Turn<'_>, answers: &Resume) -> Result<Next, RunError> {
    match answers.rehearses {
        true => rehearse(turn, answers).await,
        false => go_on(turn, answers, true).await,
    }
}

/// Goes on with the latest turn, or reports how it ended.
pub(super) async fn resume_latest(turn: &Turn<'_>) -> Result<Next, RunError> {
    go_on(turn, &Resume::new(), false).await
}

async fn go_on(turn: &Turn<'_>, answers: &Resume, any_turn: bool) -> Result<Next, RunError> {
    let log = turn.branch.log;
    let (start, ended) =
        turn.branch.progress(|turn| (turn.input.as_ref().map(|(seq, _)| *seq), turn.ended.clone()));
    let start =
        start.ok_or_else(|| RunError::Input(format!("{} has no turn to resume", log.key())))?;
    let before = log.view(|view| view.seq);
    check_tools_of_open_calls(turn)?;
    answers.check_tools(turn.agent).await?;
    recover(turn).await;
    let settlements = new_settlements(turn, answers).await?;
    let has_new_facts = log.view(|view| view.seq) > before || !settlements.is_empty();
    for signal in log.view(|view| answers.signals(view))? {
        take(log, signal);
    }
    let answers_latest = log.view(|view| view.ledger.decided_at > before);
    expire(log);
    for settlement in &settlements {
        log.push(None, EventKind::Settled(settlement.clone()));
    }

    let goes_on = log.view(|view| match &ended {
        Some(Outcome { status: Status::Waiting, .. }) => has_new_facts || view.ledger.has_news,
        Some(Outcome { status: Status::Uncertain, .. }) => {
            has_new_facts && has_work_left(view, &settlements)
        }
        Some(ended) if !ended.is_resumable() => false,
        Some(ended) if any_turn && view.ready_turn().is_some() => match ended.status {
            // Neither the answer to a kept turn nor the clock is a reason to go on with this one.
            Status::Cancelled => answers_latest,
            _ => ended.will_retry || ended.reason == Some(Reason::Parked) || view.ledger.has_news,
        },
        _ => !is_only_about_earlier_turns(view, answers),
    });
    if goes_on {
        log.commit_with(Commit::Synced, || log.push(None, EventKind::Resumed)).await?;
        turn.interrupts.handle.count_earlier(turn.branch.progress(|turn| turn.clarifications));
        return Ok(Next::GoOn);
    }
    if any_turn && ended.is_some() && take_up_ready_turn(turn).await? {
        return Ok(Next::GoOn);
    }
    if log.view(|view| view.seq) == before && ended.is_some() {
        return report_ending(log, start).await;
    }
    let ended = ended.unwrap_or_else(|| cancelled("the turn was interrupted; resume it to go on"));
    let ending = EventKind::Ended(by_the_evidence(turn.branch, ended));
    log.commit_with(Commit::Synced, || log.push(None, ending)).await?;
    Ok(Next::Nothing)
}

/// Makes a kept turn whose wait is over the latest, and tells whether there was one.
pub(super) async fn take_up_ready_turn(turn: &Turn<'_>) -> Result<bool, RunError> {
    let log = turn.branch.log;
    let Some(seq) = log.view(|view| view.ready_turn().map(|kept| kept.seq)) else {
        return Ok(false);
    };
    kept::take_up(log, seq, turn.interrupts.handle.is_detached());
    check_tools_of_open_calls(turn)?;
    log.commit_with(Commit::Synced, || ()).await?;
    turn.interrupts.handle.unseal();
    Ok(true)
}

/// Tells whether a turn that ended in doubt may lack an effect that the model asked for: one that
/// did not happen or, once nothing is uncertain, one that a doubt stood in the way of.
fn has_work_left(view: &View, settlements: &[Settlement]) -> bool {
    let stopped_its_caller = |call: &Call| {
        call.settlement().is_some() && (call.id.caller().is_some() || call.branch.is_some())
    };
    // A receipt of format 1 does not say whether narrowing was the cause.
    let was_refused = |call: &Call| {
        let refused =
            |receipt: &Arc<Receipt>| receipt.status == CallStatus::Rejected && !receipt.invalid;
        call.approval != Approval::Denied && call.receipt().is_some_and(refused)
    };
    let mut calls = view.ledger.under(None);
    settlements.iter().any(|known| !known.happened && view.ledger.get(&known.call).is_some())
        || (!view.is_narrowed() && calls.any(|call| stopped_its_caller(call) || was_refused(call)))
}

/// To say what became of an old call, or to withdraw a standing approval, is not
/// to ask for a later turn to go on.
fn is_only_about_earlier_turns(view: &View, answers: &Resume) -> bool {
    let concerns_this_turn = |settlement: &Settlement| {
        let mut calls = view.ledger.under(None);
        calls.any(|call| {
            call.call.id == settlement.call
                || (call.is_open() && call.repeats.as_ref() == Some(&settlement.call))
        })
    };
    let Resume { decisions, rest, settlements, allowances, .. } = answers;
    decisions.is_empty()
        && rest.is_none()
        && allowances.iter().all(|allowance| allowance.covers == Coverage::Nothing)
        && !(settlements.is_empty() && allowances.is_empty())
        && !settlements.iter().any(concerns_this_turn)
}

/// Checks a person's settlements, and leaves out those that say what is known already.
async fn new_settlements(turn: &Turn<'_>, answers: &Resume) -> Result<Vec<Settlement>, RunError> {
    let (log, mut new) = (turn.branch.log, Vec::new());
    for settlement in &answers.settlements {
        let call = log.call(&settlement.call);
        // An idempotent call that was cut off would otherwise be tried again.
        if let Some(call) = call.filter(|call| call.is_running() && call.can_have_acted()) {
            Receipts(turn.branch).give_up(&call.call, "it was cut off");
        }
        match known_verdict(log, &settlement.call).await? {
            None => new.push(settlement.clone()),
            Some(happened) if happened == settlement.happened => {}
            Some(happened) => {
                let verdict = if happened { "did" } else { "did not" };
                return Err(RunError::Input(format!(
                    "call {:?} is not uncertain: it is known that it {verdict} take effect; resume \
                     without settling it",
                    settlement.call
                )));
            }
        }
    }
    let checked = log.view(|view| {
        let named = new.iter().map(|settlement| &*settlement.call);
        let unsettled = view.doubts.iter().chain(&view.partials);
        unnamed(unsettled.map(|doubt| &*doubt.result.call).collect(), named, "uncertain").map(drop)
    });
    checked.map_err(RunError::Input)?;
    Ok(new)
}

/// Returns whether a call that was once in doubt took effect, if that has been found out.
async fn known_verdict(log: &Log, id: &str) -> Result<Option<bool>, RunError> {
    if let Some(call) = log.call(id) {
        let checked = call.receipt().filter(|receipt| {
            receipt.status == CallStatus::Interrupted
                && call.can_have_acted()
                && !receipt.in_doubt()
        });
        let by_read_back = checked.map(|receipt| !receipt.result.is_error);
        return Ok(call.settlement().map(|known| known.happened).or(by_read_back));
    }
    let events = log.store.read(log.key(), Query::topic(Topic::doubts())).await?;
    Ok(events.iter().find_map(|event| match &event.kind {
        EventKind::Settled(known) if known.call == id => Some(known.happened),
        _ => None,
    }))
}

/// A resume with the wrong configuration would otherwise use up approvals on unknown tools.
fn check_tools_of_open_calls(turn: &Turn<'_>) -> Result<(), RunError> {
    // A turn that has ended needs no agent.
    let is_over =
        turn.branch.progress(|turn| turn.ended.as_ref().is_some_and(|it| !it.is_resumable()));
    let catalog = match turn.in_charge() {
        Ok(in_charge) => &in_charge.catalog,
        Err(_) if is_over => return Ok(()),
        Err(why) => return Err(RunError::Input(why)),
    };
    let missing = turn.branch.log.view(|view| {
        // A workflow checks its own tools.
        let is_step = |call: &Call| {
            let mut callers = view.ledger.lineage(&call.call.id).skip(1);
            callers.any(|it| catalog.get(&it.call.name).is_some_and(|entry| entry.steps.is_some()))
        };
        let workflow = view.thread(None).turn.workflow();
        let is_held = |call: &&Call| {
            let is_the_turn = call.is_open() && workflow == Some(&call.call.name);
            call.branch.is_none() && (call.is_paused() || is_the_turn) && !is_step(call)
        };
        let unknown = |name: &str| !is_pause(name) && catalog.get(name).is_none();
        let mut held = view.ledger.under(None).filter(is_held);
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
pub(super) async fn report_ending(log: &Log, start: u64) -> Result<Next, RunError> {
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
    Ok(Next::Nothing)
}
