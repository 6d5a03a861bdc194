//! Decides when a waiting turn is kept, and takes one up again.

use adk_core::{
    EventKind, Message, Status,
    event::{self, ApprovalRequest, Wait},
};

use super::begin::abandon;
use crate::{
    catalog::ASK_USER,
    error::RunError,
    log::{Branch, CallId, Log, View},
};

const MAX_KEPT_TURNS: usize = 100;

const TAKEN_UP: &str =
    "[A call that was pending goes on now. Once it has a result, tell the user.]";

/// Tells whether the latest turn goes on waiting when a message comes. `chosen` is the message's own
/// choice, and `usually` the agent's.
pub(super) fn keeps_latest(
    view: &View,
    chosen: Option<bool>,
    usually: bool,
) -> Result<bool, RunError> {
    let turn = &view.thread(None).turn;
    let was_kept = turn.input.as_ref().is_some_and(|(_, input)| input.takes_up.is_some());
    // The message is most likely the answer to these.
    let asks_the_user = |request: &ApprovalRequest| {
        let id = CallId::stored(&request.call.id);
        let caller = id.caller().and_then(|caller| view.ledger.get(caller));
        request.waits_for == Wait::Answer && caller.is_some_and(|it| it.call.name == ASK_USER)
    };
    let by_default = view.ledger.has_news
        || ((usually || was_kept) && !view.ledger.waiting(None).all(asks_the_user));
    let keeps = is_waiting(view) && chosen.unwrap_or(by_default);
    if keeps && view.kept.len() >= MAX_KEPT_TURNS {
        let why = "100 earlier turns still wait; decide one of them, or do not keep this one";
        return Err(RunError::Input(why.into()));
    }
    Ok(keeps)
}

/// Makes the kept turn that began at `seq` the latest. If the latest waits, it is kept in turn.
pub(super) fn take_up(log: &Log, seq: u64, is_detached: bool) {
    let mut input = event::Input::new(Message::user(TAKEN_UP));
    (input.takes_up, input.detached) = (Some(seq), is_detached);
    log.view(|view| {
        let kept = view.kept.iter().find(|kept| kept.seq == seq);
        if let Some((_, first)) = kept.and_then(|kept| kept.turn.input.as_ref()) {
            (input.invocation, input.target) = (first.invocation.clone(), first.target.clone());
            (input.workflow, input.schema) = (first.workflow.clone(), first.schema.clone());
            input.detached |= first.detached;
        }
    });
    begin_beside(log, input, "an earlier turn went on");
}

/// Logs the start of a turn that leaves a waiting one as it is, and closes any other for `cause`.
pub(super) fn begin_beside(log: &Log, mut input: event::Input, cause: &str) {
    let keeps_latest = log.view(is_waiting);
    if !keeps_latest {
        abandon(Branch { log, id: None }, cause);
    }
    log.view(|view| view.list_kept(&mut input, keeps_latest));
    log.push(None, EventKind::Input(input));
}

fn is_waiting(view: &View) -> bool {
    let turn = &view.thread(None).turn;
    !turn.open.is_empty() && turn.ended.as_ref().is_some_and(|it| it.status == Status::Waiting)
}
