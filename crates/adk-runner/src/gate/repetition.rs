//! Whether a call is a new wish, or another attempt at an earlier one.

use adk_core::{
    Effect,
    event::{Receipt, Settler},
};

use super::case::Case;
use crate::log::Call;

pub(super) enum Repetition<'a> {
    None,
    /// The same call was made before, and nobody knows whether it took effect.
    OfDoubt(&'a Receipt),
    /// This is another attempt at a call of this turn, and no new effect.
    Retry(&'a Call),
}

pub(super) fn of<'a>(case: &Case<'a>) -> Repetition<'a> {
    let (view, signature) = (case.view, &case.valid.signature);
    if case.spec.effect == Effect::ReadOnly {
        return Repetition::None;
    }
    if let Some(doubt) = view.doubts.iter().rfind(|d| d.signature.as_ref() == Some(signature)) {
        return Repetition::OfDoubt(doubt);
    }
    let (mut same, caller) = (view.ledger.dispatched(signature), case.valid.id.caller());
    let earlier = match case.spec.effect {
        Effect::Idempotent if view.is_narrowed() => same.next_back(),
        // A tool that is entered again goes on where it was, so its own calls do not count.
        _ => same.rfind(|earlier| {
            let before = earlier.closing().is_some_and(|closing| closing.seq < view.resumed_at);
            let settled_late = earlier.settlement().is_some_and(|known| known.by != Settler::Retry);
            earlier.succeeded()
                && (before || settled_late)
                && (caller.is_none() || earlier.id.caller() != caller)
        }),
    };
    earlier.map_or(Repetition::None, Repetition::Retry)
}
