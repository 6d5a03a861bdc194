//! Whether a call is a new wish, or another attempt at an earlier one.
//!
//! A wrong guess either repeats an effect or loses one. So a call counts as a retry only if it can
//! be nothing else, and as new only if no interruption gave its maker cause to ask again. Whatever
//! lies between is put to a person.

mod candidate;
mod script;

use std::sync::Arc;

use adk_core::{Effect, event::Receipt};

use self::candidate::Candidate;
use super::Valid;
use crate::log::{Call, View, first_attempt_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Repetition<'a> {
    None,
    /// An identical call may or may not have taken effect.
    OfDoubt {
        doubt: &'a Arc<Receipt>,
        /// Whether this is another attempt at that effect, as far as the log shows.
        same_effect: bool,
    },
    /// This is surely another attempt at the call with this receipt.
    Retry(&'a Arc<Receipt>),
    /// An identical call has taken effect, and this may be a retry or a new wish.
    Unclear(&'a Arc<Receipt>),
}

pub(super) fn of<'a>(view: &'a View, branch: Option<&'a str>, valid: &'a Valid) -> Repetition<'a> {
    if valid.entry.spec.effect == Effect::ReadOnly {
        return Repetition::None;
    }
    let ledger = &view.ledger;
    let script = valid.id.caller().and_then(|caller| ledger.get(caller));
    let call = Candidate { view, ledger, branch, valid, script };
    if let Some(found) = of_doubt(&call).or_else(|| of_edited(&call)) {
        return found;
    }
    match (of_finished(&call), of_confirmed(&call)) {
        (found @ Repetition::Retry(_), _) | (_, Some(found)) => found,
        (Repetition::None, None) => {
            let earlier = of_earlier_turn(&call).or_else(|| of_undone_turn(&call));
            earlier.or_else(|| of_failed(&call)).unwrap_or(Repetition::None)
        }
        (unclear, None) => unclear,
    }
}

/// Compares the call with those whose outcome nobody knows, in any turn.
fn of_doubt<'a>(candidate: &Candidate<'a>) -> Option<Repetition<'a>> {
    let identical = |r: &&Arc<Receipt>| r.signature.as_ref() == Some(&candidate.valid.signature);
    let mut unsettled = candidate.view.partials.iter().chain(&candidate.view.doubts);
    let doubt = unsettled.rfind(identical)?;
    let earlier = candidate.ledger.get(&doubt.result.call);
    let same_effect = candidate.is_alone_in_its_response();
    if !candidate.is_idempotent() || candidate.view.is_carried(&doubt.result.call) {
        // Two effects under one key could make the service drop the second.
        let first = first_attempt_of(doubt);
        let has_used_the_key = |call: &Call| {
            call.first_attempt() == first && (call.succeeded() || candidate.is_sibling(call))
        };
        let same_effect = same_effect
            && earlier.is_none_or(|earlier| candidate.in_an_earlier_response(earlier).is_some())
            && !candidate.ledger.dispatched(&candidate.valid.signature).any(has_used_the_key);
        return Some(Repetition::OfDoubt { doubt, same_effect });
    }
    if earlier.is_some_and(|earlier| candidate.shares_its_response_with(earlier)) {
        return None;
    }
    // The earlier key would make the service ignore this call, whatever has changed since.
    let overtaken =
        candidate.effects_since(earlier).any(|other| other.call.name == candidate.valid.call.name);
    Some(match same_effect && !overtaken {
        true => Repetition::Retry(doubt),
        false => Repetition::OfDoubt { doubt, same_effect: false },
    })
}

/// Compares the call with those of this turn that are known to have taken effect.
fn of_finished<'a>(candidate: &Candidate<'a>) -> Repetition<'a> {
    let Some(interruption) = candidate.ledger.interruption_before(candidate.response()) else {
        return Repetition::None;
    };
    if let Some(receipt) = script::retried(candidate, interruption).and_then(Call::receipt) {
        return Repetition::Retry(receipt);
    }
    let finished = candidate.finished();
    let Some((latest, outermost)) = finished.last().copied() else { return Repetition::None };
    // The model has asked for this since, and seen it succeed, so it knows what it wants.
    let is_new =
        outermost.response > interruption && !candidate.began_before(outermost, interruption);
    if is_new && outermost.succeeded() {
        return Repetition::None;
    }
    let earlier = finished.iter().find(|(call, outermost)| {
        !candidate.own_script_has_taken(call) && candidate.began_before(outermost, interruption)
    });
    let Some(receipt) = earlier.and_then(|(call, _)| call.receipt()) else {
        return Repetition::None;
    };
    let sure = candidate.script.is_none()
        && finished.len() == 1
        && candidate.is_the_only_attempt(latest)
        && !candidate.was_answered_before(latest, interruption)
        && !candidate.has_other_effects_since(Some(latest));
    if sure { Repetition::Retry(receipt) } else { Repetition::Unclear(receipt) }
}

/// Compares the call with what its maker had asked for, where a person then ran something else.
fn of_edited<'a>(candidate: &Candidate<'a>) -> Option<Repetition<'a>> {
    let was_the_same =
        |r: &&Arc<Receipt>| r.edited_from.as_ref() == Some(&candidate.valid.signature);
    let mut unsettled = candidate.view.partials.iter().chain(&candidate.view.doubts);
    if let Some(doubt) = unsettled.rfind(was_the_same) {
        return Some(Repetition::OfDoubt { doubt, same_effect: false });
    }
    let is_done =
        |call: &&Call| call.succeeded() && candidate.in_an_earlier_response(call).is_some();
    let mut done = candidate.ledger.edited().filter(is_done).filter_map(Call::receipt);
    done.rfind(was_the_same).map(Repetition::Unclear)
}

/// Judges a call that waited because of a doubt, which has since turned out to have happened.
fn of_confirmed<'a>(candidate: &Candidate<'a>) -> Option<Repetition<'a>> {
    let confirmed =
        candidate.ledger.get(candidate.valid.id.as_str())?.repeats_confirmed.as_ref()?;
    let earlier = candidate.ledger.get(&confirmed.result.call);
    if earlier.is_some_and(|earlier| candidate.shares_its_response_with(earlier)) {
        return None;
    }
    let is_other = |call: &Call| {
        let first = first_attempt_of(confirmed);
        let is_apart = call.started.is_some() && call.first_attempt() != first;
        call.call.id != confirmed.result.call
            && (is_apart || call.succeeded() || candidate.is_sibling(call))
    };
    // A script may have caught the failure to try again, or may want the effect twice.
    let sure = !earlier.is_some_and(|earlier| candidate.is_sibling(earlier))
        && candidate.is_alone_in_its_response()
        && !candidate.ledger.identical(&candidate.valid.signature).any(is_other)
        && !candidate.has_other_effects_since(earlier);
    Some(if sure { Repetition::Retry(confirmed) } else { Repetition::Unclear(confirmed) })
}

/// Compares the call with effects of other turns that its maker may not know of. It may be retrying
/// such a call, unless it has since been allowed to make it anew.
fn of_earlier_turn<'a>(candidate: &Candidate<'a>) -> Option<Repetition<'a>> {
    let identical = |r: &&Arc<Receipt>| r.signature.as_ref() == Some(&candidate.valid.signature);
    let confirmed = candidate.ledger.confirmed_from_earlier_turns().iter().rfind(identical)?;
    let made_anew = |call: &Call| call.succeeded() && call.response < candidate.response();
    (!candidate.ledger.dispatched(&candidate.valid.signature).any(made_anew))
        .then_some(Repetition::Unclear(confirmed))
}

/// Compares the call with those that took effect in the turns that a fork undid.
fn of_undone_turn<'a>(candidate: &Candidate<'a>) -> Option<Repetition<'a>> {
    let identical = |r: &&Arc<Receipt>| r.signature.as_ref() == Some(&candidate.valid.signature);
    candidate.view.carried().rfind(identical).map(Repetition::Unclear)
}

/// In a narrowed run, an idempotent call that failed may be tried again under its key.
fn of_failed<'a>(candidate: &Candidate<'a>) -> Option<Repetition<'a>> {
    let latest = candidate.ledger.dispatched(&candidate.valid.signature).next_back()?;
    let applies = candidate.is_idempotent()
        && candidate.view.is_narrowed()
        && !latest.may_have_effect()
        && candidate.is_alone_in_its_response();
    latest.receipt().filter(|_| applies).map(Repetition::Retry)
}
