//! Finds the script that a person wants rehearsed, and leaves its turn waiting afterwards.

use adk_core::{EventKind, Outcome, Status, store::Commit};

use super::{Resume, kept, resume::Next};
use crate::{
    error::RunError,
    log::{Call, Ledger, View},
    turn::{self, Turn, by_the_evidence},
};

pub(super) async fn rehearse(turn: &Turn<'_>, answers: &Resume) -> Result<Next, RunError> {
    let (log, refuse) = (turn.branch.log, |why: &str| RunError::Input(why.into()));
    if answers.has_answers() || !answers.settlements.is_empty() {
        return Err(refuse("a rehearsal goes with no decision; rehearse first, and then decide"));
    }
    // No model step follows that could read a clarification.
    turn.interrupts.handle.try_seal();
    let (kept, script) = log.view(find).map_err(refuse)?;
    match kept {
        Some(seq) => kept::take_up(log, seq, false),
        None => drop(log.push(None, EventKind::Resumed)),
    }
    turn::rehearse(turn, &script).await.map_err(RunError::Input)?;
    let ending = EventKind::Ended(by_the_evidence(turn.branch, Outcome::new(Status::Waiting)));
    log.commit_with(Commit::Synced, || log.push(None, ending)).await?;
    Ok(Next::Nothing)
}

/// Returns the script, with the position of its turn if that is a kept one.
fn find(view: &View) -> Result<(Option<u64>, Call), &'static str> {
    let Some(ended) = &view.thread(None).turn.ended else {
        return Err("the latest turn was interrupted; resume it first");
    };
    let latest = (ended.status == Status::Waiting).then_some((None, &view.ledger));
    let kept = view.kept.iter().map(|kept| (Some(kept.seq), &kept.ledger));
    let mut turns = latest.into_iter().chain(kept);
    match turns.find_map(|(seq, ledger)| Some((seq, ledger, waiting_script(ledger)?))) {
        Some((_, ledger, _)) if ledger.has_news => {
            Err("the script has had an answer; resume it first")
        }
        Some((seq, _, script)) => Ok((seq, script.clone())),
        None => Err("no script waits, so there is nothing to rehearse"),
    }
}

/// Returns the model's call that the first waiting inner call is part of.
fn waiting_script(ledger: &Ledger) -> Option<&Call> {
    ledger.waiting(None).find_map(|request| {
        let mut lineage = ledger.lineage(&request.call.id);
        lineage.next()?.id.caller()?;
        lineage.find(|call| call.id.caller().is_none()).filter(|call| call.is_suspended())
    })
}
