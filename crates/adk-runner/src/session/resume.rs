//! Takes up the latest turn, with what a person has said to it.

use adk_core::{
    EventKind, Status,
    event::Decision,
    store::{Commit, Query},
};

use super::Resume;
use crate::{
    call::CONFIRM,
    error::RunError,
    log::{Log, RunEvent, View},
    turn::{Turn, by_the_evidence, recover},
};

/// Applies a person's decisions to the latest turn. Returns whether the loop is to run.
pub(super) async fn resume(turn: &Turn<'_>, resume: &Resume) -> Result<bool, RunError> {
    let log = turn.branch.log;
    let (start, ended) =
        turn.branch.progress(|turn| (turn.input.as_ref().map(|(seq, _)| *seq), turn.ended.clone()));
    let start =
        start.ok_or_else(|| RunError::Input(format!("{} has no turn to resume", log.key())))?;
    let before = log.view(|view| view.seq);
    check_tools_of_open_calls(turn)?;
    recover(turn).await;
    let decisions = log.view(|view| decisions(view, resume)).map_err(RunError::Input)?;
    for decision in decisions {
        log.push(None, EventKind::Decided(decision));
    }
    for settlement in &resume.settlements {
        log.push(None, EventKind::Settled(settlement.clone()));
    }

    let changed = log.view(|view| view.seq) > before;
    match ended {
        Some(ended) if !changed && (!ended.is_resumable() || ended.status == Status::Waiting) => {
            report_ending(log, start).await
        }
        Some(ended) if !ended.is_resumable() => {
            let ending = EventKind::Ended(by_the_evidence(turn.branch, ended));
            log.commit_with(Commit::Synced, || log.push(None, ending)).await?;
            Ok(false)
        }
        _ => {
            log.commit_with(Commit::Synced, || log.push(None, EventKind::Resumed)).await?;
            turn.interrupts.handle.count_earlier(turn.branch.progress(|turn| turn.clarifications));
            Ok(true)
        }
    }
}

/// A resume with the wrong configuration would otherwise use up approvals on unknown tools.
fn check_tools_of_open_calls(turn: &Turn<'_>) -> Result<(), RunError> {
    let missing = turn.branch.log.view(|view| {
        let mut held =
            view.ledger.under(None).filter(|call| call.branch.is_none() && call.is_paused());
        let unknown = |name: &str| name != CONFIRM && turn.catalog.get(name).is_none();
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
pub(super) async fn report_ending(log: &Log, start: u64) -> Result<bool, RunError> {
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
