//! When a script that is run again is surely retrying a call.

use super::Candidate;
use crate::log::{Call, CallId, Ledger};

/// Returns the one effect that an earlier run of the same script had at this very place, if all
/// that the kit can see of the two runs is the same up to here.
pub(super) fn retried<'a>(candidate: &Candidate<'a>, interruption: u64) -> Option<&'a Call> {
    let script = candidate.script?;
    let runs = candidate.ledger.dispatched(script.signature()?);
    let runs = runs.filter(|run| run.branch == script.branch && run.response < script.response);
    let mut found = runs.filter_map(|run| {
        let call = at_the_same_place(candidate.ledger, run, &candidate.valid.id)?;
        (call.succeeded() && call.signature() == Some(&candidate.valid.signature))
            .then_some((run, call))
    });
    let (Some((run, earlier)), None) = (found.next(), found.next()) else { return None };
    if !candidate.began_before(run, interruption)
        || candidate.was_answered_before(earlier, interruption)
        || candidate.own_script_has_taken(earlier)
    {
        return None;
    }
    for call in
        candidate.ledger.under(Some(script.id.as_str())).rev().filter(|call| !call.is_open())
    {
        let then = at_the_same_place(candidate.ledger, run, &call.id)?;
        let receipt = call.receipt()?;
        // That answer was a sure one, so all that came before it has been compared already.
        if call.repeats.is_none() && receipt.replay_of.as_ref() == Some(&then.call.id) {
            return Some(earlier);
        }
        let is_read = call.started.is_some() && !call.can_have_acted();
        let read_the_same =
            then.receipt().is_some_and(|r| r.result.content == receipt.result.content);
        if then.signature() != call.signature() || (is_read && !read_the_same) {
            return None;
        }
    }
    // Other code may have changed the variables that the script reads.
    let is_other_code = |call: &Call| {
        call.call.name == script.call.name
            && call.started_at > run.started_at
            && call.signature() != script.signature()
    };
    let unchanged = !candidate.ledger.under(None).any(is_other_code);
    (unchanged && !candidate.has_other_effects_since(Some(earlier))).then_some(earlier)
}

/// Returns the call that `run` made with the key of the call `id`.
fn at_the_same_place<'a>(ledger: &'a Ledger, run: &Call, id: &CallId) -> Option<&'a Call> {
    ledger.get(run.id.inner(id.key()?)?.as_str())
}
