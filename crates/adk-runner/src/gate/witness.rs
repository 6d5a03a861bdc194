//! Witnesses: single-use proof that a call's target has just been observed.

use adk_core::{ToolCall, event::Witness};

use super::case::Case;
use crate::log::{Approval, Call};

pub(super) enum Proof<'a> {
    NotNeeded,
    Fresh,
    /// The witness is the right one, but too old. This call made it, and saw that.
    Stale(&'a ToolCall, &'a Witness),
    /// The gate has looked again, and failed or did not see what the model saw.
    Changed,
    Missing,
}

pub(super) fn proof<'a>(case: &Case<'a>) -> Proof<'a> {
    if !case.spec.needs_witness {
        return Proof::NotNeeded;
    }
    let ledger = &case.view.ledger;
    let observer = case.valid.target().and_then(|target| ledger.observer(&target));
    let found = observer.filter(|observer| was_seen(case, observer)).and_then(|observer| {
        let closing = observer.closing()?;
        Some((observer, closing.receipt.witness.as_ref()?, closing.time_ms))
    });
    match found {
        Some((observer, witness, time_ms)) => match case.now.time_ms.checked_sub(time_ms) {
            Some(age) if u128::from(age) < case.limits.witness_lifetime.as_millis() => Proof::Fresh,
            _ => Proof::Stale(&observer.call, witness),
        },
        None if ledger.under(Some(case.id())).next().is_some() => Proof::Changed,
        None => Proof::Missing,
    }
}

/// Whoever decided on a call must have seen the observation: the model in the step before, or the
/// tool that makes both calls. The gate's own second look counts too.
fn was_seen(case: &Case, observer: &Call) -> bool {
    match observer.id.caller() {
        None => {
            let step = case.view.thread(case.branch).turn.steps;
            observer.branch.as_deref() == case.branch && observer.step + 1 == step
        }
        caller => {
            caller == case.valid.id.caller() || (caller == Some(case.id()) && case.now.renewed)
        }
    }
}

/// Returns the observation that has grown too old while a person decided, and what it saw.
pub(super) fn to_renew(case: &Case) -> Option<(ToolCall, Witness)> {
    case.known.filter(|call| call.approval == Approval::Approved && call.started.is_none())?;
    match proof(case) {
        Proof::Stale(look, seen) => Some((look.clone(), seen.clone())),
        _ => None,
    }
}
