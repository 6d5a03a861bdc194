//! Witnesses: single-use proof that a call's target has just been observed.

use adk_core::{StoreError, ToolCall, event::Witness, internal::now_ms};

use super::{Lane, rules::Case};
use crate::{
    turn::Turn,
    view::{Approval, Call, View},
};

pub(super) enum Proof {
    NotNeeded,
    Fresh,
    /// The witness is the right one, but too old. This call made it, and saw that.
    Stale(Box<(ToolCall, Witness)>),
    /// The gate has looked again, and failed or did not see what the model saw.
    Changed,
    Missing,
}

impl Case<'_> {
    pub(super) fn proof(&self, view: &mut View) -> Proof {
        if !self.valid.entry.spec.needs_witness {
            return Proof::NotNeeded;
        }
        let step = view.thread(self.branch).turn.steps;
        let id = &*self.valid.call.id;
        let observer = self.target.as_deref().and_then(|target| view.ledger.observer(target));
        // Whoever decided on this call must have seen the observation: the model in the step
        // before, or the tool that makes both calls. The gate's own second look counts too.
        let seen = |observer: &&Call| match Call::caller(&observer.call.id) {
            None => observer.branch.as_deref() == self.branch && observer.step + 1 == step,
            caller => caller == Call::caller(id) || (caller == Some(id) && self.renewed),
        };
        let found = observer
            .filter(seen)
            .and_then(|observer| Some((observer, observer.receipt.as_ref()?.witness.clone()?)));
        match found {
            Some((observer, witness)) => match now_ms().checked_sub(observer.closed_at.1) {
                Some(age) if u128::from(age) < self.witness_lifetime.as_millis() => Proof::Fresh,
                _ => Proof::Stale(Box::new((observer.call.clone(), witness))),
            },
            None if view.ledger.under(Some(id)).next().is_some() => Proof::Changed,
            None => Proof::Missing,
        }
    }
}

impl Turn<'_> {
    /// A person takes longer than a witness lasts. So before an approved call, the observation is
    /// made again, and stands if it sees what the model saw. Returns whether it does.
    pub(super) async fn renew_witness(&self, case: &Case<'_>) -> Result<bool, StoreError> {
        let id = &case.valid.call.id;
        let Proof::Stale(stale) = self.log().view(|view| case.proof(view)) else {
            return Ok(false);
        };
        if !self.call(id).is_some_and(|c| c.approval == Approval::Approved && c.started.is_none()) {
            return Ok(false);
        }
        let (mut look, before) = *stale;
        look.id = format!("{id}.~{}", self.log().view(|view| view.seq));
        self.pass(look.clone(), &Lane::new(None)).await?;
        let after = self.call(&look.id).and_then(|call| call.receipt?.witness.clone());
        Ok(after == Some(before))
    }
}
