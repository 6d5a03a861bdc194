//! The gate's rules. Each is a function of a [`Case`], and the first that speaks decides.

use std::sync::Arc;

use adk_core::{Effect, event::Receipt, plugin::CallDecision};

use super::{
    case::Case,
    repetition::{self, Repetition},
    witness::{self, Proof},
};
use crate::{catalog::COMPLETE, log::Approval};

#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Start {
        witnessed: Option<String>,
        retry_of: Option<String>,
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
    Replay(Arc<Receipt>),
}

type Rule = fn(&Case) -> Option<Ruling>;

/// These hold whatever plugins would say, so plugins are not asked about a call that they stop.
const OBSTACLES: [Rule; 5] =
    [run_is_ending, caller_has_ended, superseded, task_is_complete, denied];

const RULES: [Rule; 10] = [
    needless,
    undecided,
    refused_by_a_plugin,
    entered_again,
    outside_the_target,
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
    })
}

fn run_is_ending(case: &Case) -> Option<Ruling> {
    case.now.interruption.as_deref().map(skip)
}

fn caller_has_ended(case: &Case) -> Option<Ruling> {
    case.now.caller_has_ended.then(|| skip("the call that made it has ended"))
}

fn superseded(case: &Case) -> Option<Ruling> {
    (case.is_from_model() && case.now.steered)
        .then(|| skip("it was superseded by a new message from the user"))
}

fn task_is_complete(case: &Case) -> Option<Ruling> {
    let complete = case.view.thread(case.branch).turn.completion.is_some();
    (case.is_from_model() && complete).then(|| skip("the Task was already complete"))
}

fn denied(case: &Case) -> Option<Ruling> {
    (*case.approval() == Approval::Denied)
        .then(|| reject("A person denied this call. Do not try it again."))
}

fn needless(case: &Case) -> Option<Ruling> {
    (*case.approval() == Approval::Needless)
        .then(|| skip("the call that it repeats did take effect"))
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
    if case.view.ledger.only_waits(case.id()) {
        return Some(Ruling::Wait);
    }
    if case.spec.needs_witness && !known.is_suspended() {
        return Some(skip("it was cut off, and its witness is used up"));
    }
    Some(match &case.now.plugins {
        CallDecision::Ask(why) if known.approval != Approval::Approved => {
            Ruling::Ask { reason: why.clone(), repeats: None }
        }
        _ => Ruling::Start { witnessed: None, retry_of: started.retry_of.clone() },
    })
}

fn outside_the_target(case: &Case) -> Option<Ruling> {
    let (_, input) = case.view.thread(None).turn.input.as_ref()?;
    let bound = input.target.as_ref()?;
    (case.spec.target.is_some() && case.valid.target().as_ref() != Some(bound))
        .then(|| reject(&format!("This run may act only on the target {bound:?}.")))
}

fn answered_from_the_log(case: &Case) -> Option<Ruling> {
    match repetition::of(case) {
        Repetition::Retry(earlier)
            if case.spec.effect == Effect::Mutating && !is_approved(case) =>
        {
            Some(Ruling::Refuse(Refusal::Replay(earlier.receipt()?.clone())))
        }
        _ => None,
    }
}

/// After an uncertain effect or a fatal failure, no new effect starts unless a person allows it.
fn narrowed(case: &Case) -> Option<Ruling> {
    let allowed = case.spec.effect == Effect::ReadOnly
        || !case.view.is_narrowed()
        || first_attempt(case).is_some()
        || is_approved(case)
        || needs_a_person(case).is_some();
    (!allowed).then(|| {
        reject(
            "An earlier call of this run is uncertain or failed for good, so no new effect is \
             allowed. Use read-only tools if they help, and then tell the user what is known.",
        )
    })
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
    if is_approved(case) {
        return None;
    }
    let repeats = repeated_doubt(case).cloned();
    let reason = match (&repeats, &case.now.plugins) {
        (Some(doubt), _) => format!("it repeats call {doubt}, which may already have taken effect"),
        (None, CallDecision::Ask(why)) => why.clone(),
        (None, _) if case.spec.needs_approval => "the tool needs approval".into(),
        (None, _) => return None,
    };
    Some(Ruling::Ask { reason, repeats })
}

/// An approval covers the doubt that the person was shown, and no other.
fn is_approved(case: &Case) -> bool {
    let shown = case.known.and_then(|call| call.repeats.as_ref());
    *case.approval() == Approval::Approved
        && repeated_doubt(case).is_none_or(|doubt| Some(doubt) == shown)
}

fn repeated_doubt<'a>(case: &Case<'a>) -> Option<&'a String> {
    match repetition::of(case) {
        Repetition::OfDoubt(doubt) if case.spec.effect == Effect::Mutating => {
            Some(&doubt.result.call)
        }
        _ => None,
    }
}

/// Returns the earlier call whose idempotency key this one is to share.
fn first_attempt(case: &Case) -> Option<String> {
    match repetition::of(case) {
        Repetition::OfDoubt(doubt) => {
            Some(doubt.retry_of.as_ref().unwrap_or(&doubt.result.call).clone())
        }
        Repetition::Retry(earlier) if !is_approved(case) => Some(earlier.first_attempt().clone()),
        _ => None,
    }
}

fn skip(why: &str) -> Ruling {
    Ruling::Refuse(Refusal::Skip(why.into()))
}

fn reject(why: &str) -> Ruling {
    Ruling::Refuse(Refusal::Reject(why.into()))
}
