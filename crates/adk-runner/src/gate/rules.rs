//! The gate's rules. Each is a function of a [`Case`], and the first that speaks decides.

use std::sync::Arc;

use adk_core::{
    Effect,
    event::{Decision, Receipt},
    plugin::CallDecision,
};

use super::{
    case::Case,
    repetition::Repetition,
    witness::{self, Proof},
};
use crate::{
    catalog::{Action, COMPLETE},
    log::{Approval, Call, first_attempt_of},
};

/// The reason of a request that a standing approval answers.
pub(super) const NEEDS_APPROVAL: &str = "the tool needs approval";

#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Start {
        witnessed: Option<String>,
        retry_of: Option<String>,
        /// The position of an approval that was given before the call was made.
        approved_by: Option<u64>,
    },
    /// A person must be asked.
    Ask {
        reason: String,
        repeats: Option<String>,
    },
    /// The call stays as it is for now.
    Wait,
    Refuse(Refusal),
    OutOfCalls,
}

/// Why a call is closed without running.
#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    /// The call is not allowed.
    Reject(String),
    /// There is nothing wrong with the call, but its moment has passed.
    Skip(String),
    /// The stored result of an earlier call is the answer.
    Replay {
        earlier: Arc<Receipt>,
        /// Whether that is so because a person did not want the call to run again.
        denied: bool,
    },
    /// The run takes no new effects.
    Narrowed,
}

/// What would become of a call that a rehearsed script makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Forecast {
    Starts,
    Asks,
    /// It has started before, and is suspended.
    GoesOn,
}

type Rule = fn(&Case) -> Option<Ruling>;

/// These hold whatever plugins would say, so plugins are not asked about a call that they stop.
const OBSTACLES: [Rule; 5] =
    [superseded, run_is_ending, caller_has_ended, task_is_complete, denied];

const RULES: [Rule; 10] = [
    undecided,
    refused_by_a_plugin,
    entered_again,
    outside_the_target,
    pending_in_a_kept_turn,
    answered_from_the_log,
    narrowed,
    without_a_witness,
    out_of_calls,
    needs_a_person,
];

pub(super) fn obstacle(case: &Case) -> Option<Ruling> {
    OBSTACLES.iter().find_map(|rule| rule(case))
}

pub(super) fn rule(case: &Case) -> Ruling {
    let ruling = obstacle(case).or_else(|| RULES.iter().find_map(|rule| rule(case)));
    ruling.unwrap_or_else(|| Ruling::Start {
        witnessed: case.valid.target().filter(|_| case.spec.needs_witness),
        retry_of: first_attempt(case),
        approved_by: approval_in_advance(case),
    })
}

/// Only the rules that hold whatever the calls before this one do can speak in a rehearsal.
pub(super) fn forecast(case: &Case) -> Result<Forecast, String> {
    for rule in [denied, refused_by_a_plugin, outside_the_target, pending_in_a_kept_turn] {
        if let Some(Ruling::Refuse(Refusal::Reject(why) | Refusal::Skip(why))) = rule(case) {
            return Err(why);
        }
    }
    let asks = needs_a_person(case).is_some()
        || (*case.approval() != Approval::NotAsked)
        || (case.spec.needs_approval && standing_approval(case).is_none());
    Ok(match case.known.is_some_and(|known| known.started.is_some()) {
        true => Forecast::GoesOn,
        false if asks => Forecast::Asks,
        false => Forecast::Starts,
    })
}

/// The call stays open. Resuming the turn takes it up, and a new turn closes it.
fn run_is_ending(case: &Case) -> Option<Ruling> {
    case.now.interrupted.then_some(Ruling::Wait)
}

fn caller_has_ended(case: &Case) -> Option<Ruling> {
    case.now.caller_has_ended.then(|| skip("the call that made it has ended"))
}

/// A model's call lapses if the user has spoken since, in this run or in one that was cancelled.
fn superseded(case: &Case) -> Option<Ruling> {
    let steered_at = case.view.thread(case.branch).turn.steered_at;
    let steered = case.now.steered || case.known.is_some_and(|call| call.response < steered_at);
    (case.is_from_model() && steered)
        .then(|| skip("it was superseded by a new message from the user"))
}

fn task_is_complete(case: &Case) -> Option<Ruling> {
    let complete = case.view.thread(case.branch).turn.completion.is_some();
    (case.is_from_model() && complete).then(|| skip("the Task was already complete"))
}

/// To deny the repeat of a call that has happened says that it was a retry, so a script can go on.
fn denied(case: &Case) -> Option<Ruling> {
    if *case.approval() != Approval::Denied {
        return None;
    }
    let decision = case.known?.decision.as_ref()?;
    Some(match case.repetition() {
        _ if decision.expired => reject("Nobody approved this call before its deadline."),
        Repetition::Retry(earlier) | Repetition::Unclear(earlier) if case.shown().is_some() => {
            Ruling::Refuse(Refusal::Replay { earlier: Arc::clone(earlier), denied: true })
        }
        _ if decision.reason.is_some() => reject(&with_reason(
            "A person denied this call. Do not try it again as it is.",
            decision,
        )),
        _ => reject("A person denied this call. Do not try it again."),
    })
}

/// Adds a person's reason, if they gave one, to what the model is told of their denial.
pub(crate) fn with_reason(denial: &str, decision: &Decision) -> String {
    match decision.reason.as_deref().map(str::trim) {
        None | Some("") => denial.into(),
        Some(reason) => format!("{denial} Their reason: {reason}"),
    }
}

fn undecided(case: &Case) -> Option<Ruling> {
    matches!(case.approval(), Approval::Requested(_)).then_some(Ruling::Wait)
}

fn refused_by_a_plugin(case: &Case) -> Option<Ruling> {
    match &case.now.plugins {
        CallDecision::Refuse(why) => Some(reject(why)),
        _ => None,
    }
}

/// A call that was admitted before goes on as the same attempt, and no later rule applies to it.
fn entered_again(case: &Case) -> Option<Ruling> {
    let known = case.known?;
    let started = known.started.as_ref()?;
    // One part of it may wait while another was interrupted.
    let ledger = &case.view.ledger;
    let changed_at = ledger.interruption_before(u64::MAX).unwrap_or(0).max(ledger.settled_at);
    let has_more_to_do = case.valid.entry.only_directs() && changed_at > known.entered_at;
    if ledger.only_waits(case.id()) && !has_more_to_do {
        return Some(Ruling::Wait);
    }
    if started.effect == Effect::Mutating && !known.is_suspended() {
        return Some(skip("it was cut off"));
    }
    if case.spec.needs_witness && !known.is_suspended() {
        return Some(skip("it was cut off, and its witness is used up"));
    }
    Some(match &case.now.plugins {
        CallDecision::Ask(why) if known.approval != Approval::Approved => {
            Ruling::Ask { reason: why.clone(), repeats: None }
        }
        _ => {
            Ruling::Start { witnessed: None, retry_of: started.retry_of.clone(), approved_by: None }
        }
    })
}

fn outside_the_target(case: &Case) -> Option<Ruling> {
    let (_, input) = case.view.thread(None).turn.input.as_ref()?;
    let bound = input.target.as_ref()?;
    (case.spec.target.is_some() && case.valid.target().as_ref() != Some(bound))
        .then(|| reject(&format!("This run may act only on the target {bound:?}.")))
}

/// A model that is asked for news may well make a pending call again. Two runs of a workflow each
/// want their own.
fn pending_in_a_kept_turn(case: &Case) -> Option<Ruling> {
    let is_twin = |call: &Call| {
        call.is_open()
            && (call.is_paused() || case.spec.effect != Effect::ReadOnly)
            && call.signature_as_made() == Some(&case.valid.signature)
    };
    let is_new =
        *case.approval() == Approval::NotAsked && !case.spec.polling && !case.valid.is_in_workflow;
    (is_new && case.view.kept.iter().any(|kept| kept.ledger.under(None).any(is_twin))).then(|| {
        skip("the same call from an earlier turn is still pending, and its result will come later")
    })
}

/// A retry of a mutating call gets the stored result. An idempotent one runs, with the earlier key.
fn answered_from_the_log(case: &Case) -> Option<Ruling> {
    let Repetition::Retry(earlier) = case.repetition() else { return None };
    (case.spec.effect == Effect::Mutating && !repeat_is_approved(case))
        .then(|| Ruling::Refuse(Refusal::Replay { earlier: Arc::clone(earlier), denied: false }))
}

/// After an uncertain effect or a fatal failure, no new effect starts unless a person allows it.
fn narrowed(case: &Case) -> Option<Ruling> {
    // A workflow's agent would only be refused its effects, and can as well begin later.
    let is_put_off = case.valid.is_step
        && matches!(case.valid.entry.action, Action::Delegate(_))
        && case.view.awaits_settlement();
    let allowed = (case.spec.effect == Effect::ReadOnly && !is_put_off)
        || !case.view.is_narrowed()
        || first_attempt(case).is_some()
        || *case.approval() == Approval::Approved
        || needs_a_person(case).is_some();
    (!allowed).then_some(Ruling::Refuse(Refusal::Narrowed))
}

fn without_a_witness(case: &Case) -> Option<Ruling> {
    let problem = match witness::proof(case) {
        Proof::NotNeeded | Proof::Fresh => return None,
        Proof::Stale(..) if case.now.renewed => return None,
        Proof::Changed => "could not be observed again, or has changed since it was observed",
        Proof::Stale(..) => "was observed too long ago",
        Proof::Missing => "has not just been observed",
    };
    Some(reject(&format!(
        "The target {:?} {problem}. Observe it with its observing tool, and make this call in \
         your next response. Each observation is good for one call.",
        case.valid.target().unwrap_or_default()
    )))
}

fn out_of_calls(case: &Case) -> Option<Ruling> {
    let spent = |(payer, limit): &(Option<String>, u32)| {
        case.view.thread(payer.as_deref()).turn.dispatched >= *limit
    };
    (case.spec.name != COMPLETE && case.limits.calls.iter().any(spent))
        .then_some(Ruling::OutOfCalls)
}

fn needs_a_person(case: &Case) -> Option<Ruling> {
    let ask = |reason: String, repeats: Option<&String>| {
        Some(Ruling::Ask { reason, repeats: repeats.cloned() })
    };
    let approved = *case.approval() == Approval::Approved;
    match (case.repetition(), &case.now.plugins) {
        // An approval covers the doubt that the person was shown, and no other.
        (Repetition::OfDoubt { doubt, .. }, _) => {
            let call = &doubt.result.call;
            if approved && case.shown() == Some(call) {
                return None;
            }
            let how = if doubt.partial { "failed but may" } else { "may already" };
            ask(format!("it repeats call {call}, which {how} have taken effect"), Some(call))
        }
        (Repetition::Unclear(earlier), _) if !repeat_is_approved(case) => {
            let call = &earlier.result.call;
            let when = match case.view.is_carried(call) {
                true => "in a turn that a fork undid",
                false if earlier.edited_from.is_some() => "with arguments that a person edited",
                false if case.view.ledger.get(call).is_none() => "in another turn",
                false => "before an interruption",
            };
            let reason = format!(
                "it repeats call {call}, which took effect {when}; approve to do it again, or \
                 deny to go on with that call's result"
            );
            ask(reason, Some(call))
        }
        _ if approved || rehearsal_approval(case).is_some() => None,
        (_, CallDecision::Ask(why)) => ask(why.clone(), None),
        _ if case.spec.needs_approval && standing_approval(case).is_none() => {
            ask(NEEDS_APPROVAL.into(), None)
        }
        _ => None,
    }
}

/// Returns the position of the approval without which the call would have had to wait.
fn approval_in_advance(case: &Case) -> Option<u64> {
    let would_wait = case.spec.needs_approval || matches!(case.now.plugins, CallDecision::Ask(_));
    if !would_wait || *case.approval() == Approval::Approved {
        return None;
    }
    rehearsal_approval(case).or_else(|| standing_approval(case))
}

fn rehearsal_approval(case: &Case) -> Option<u64> {
    let listed = case.view.ledger.rehearsed.of(case.id(), &case.valid.signature);
    listed.filter(|_| !follows_a_doubt(case))
}

fn standing_approval(case: &Case) -> Option<u64> {
    case.view.allowances.of(&case.spec.name).filter(|_| !follows_a_doubt(case))
}

/// Whoever approved in advance did not know that something would go wrong first.
fn follows_a_doubt(case: &Case) -> bool {
    let is_identical = |it: &Arc<Receipt>| it.signature.as_ref() == Some(&case.valid.signature);
    case.view.is_narrowed() || case.view.doubts.iter().any(is_identical)
}

/// Tells whether a person knew that the call repeats another, and wants it to run all the same.
fn repeat_is_approved(case: &Case) -> bool {
    *case.approval() == Approval::Approved && case.shown().is_some()
}

/// Returns the earlier call whose idempotency key this one is to share.
fn first_attempt(case: &Case) -> Option<String> {
    let earlier = match case.repetition() {
        Repetition::OfDoubt { doubt, same_effect: true } => doubt,
        Repetition::Retry(earlier) if !repeat_is_approved(case) => earlier,
        _ => return None,
    };
    Some(first_attempt_of(earlier).clone())
}

fn skip(why: &str) -> Ruling {
    Ruling::Refuse(Refusal::Skip(why.into()))
}

fn reject(why: &str) -> Ruling {
    Ruling::Refuse(Refusal::Reject(why.into()))
}
