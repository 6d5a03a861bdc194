//! How a call stands to the other calls of its turn.

use std::collections::HashSet;

use adk_core::Effect;

use crate::{
    gate::Valid,
    log::{Call, Ledger, View},
};

/// A call that can have an effect, and its place in the turn.
pub(super) struct Candidate<'a> {
    pub(super) view: &'a View,
    pub(super) ledger: &'a Ledger,
    pub(super) branch: Option<&'a str>,
    pub(super) valid: &'a Valid,
    /// The call that made this one, unless a model did. It need not be Python.
    pub(super) script: Option<&'a Call>,
}

impl<'a> Candidate<'a> {
    /// Returns the identical effects that earlier responses had, oldest first, each by its latest
    /// attempt. With each comes the call of that response which it is, or is part of.
    pub(super) fn finished(&self) -> Vec<(&'a Call, &'a Call)> {
        let mut finished: Vec<(&Call, &Call)> = Vec::new();
        for call in self.ledger.dispatched(&self.valid.signature).filter(|call| call.succeeded()) {
            let Some(outermost) = self.in_an_earlier_response(call) else { continue };
            if self.is_idempotent() && call.first_attempt() != &call.call.id {
                finished.retain(|(other, _)| other.first_attempt() != call.first_attempt());
            }
            finished.push((call, outermost));
        }
        finished
    }

    /// Returns the call of an earlier response that `other` is, or is part of. There is none if both
    /// were asked for together or by one run of a script, and so twice on purpose.
    pub(super) fn in_an_earlier_response(&self, other: &Call) -> Option<&'a Call> {
        let lineage = self.ledger.lineage(other.id.as_str());
        let outermost =
            lineage.take_while(|outer| self.lineage().all(|own| own.id != outer.id)).last()?;
        self.lineage().all(|own| own.response != outermost.response).then_some(outermost)
    }

    /// Tells whether the model could have been unsure of a call at position `seq`: its response had
    /// begun to act. For a script or a Task it is enough that it, or an earlier run of it, was asked for.
    pub(super) fn began_before(&self, outermost: &Call, seq: u64) -> bool {
        match outermost.signature().filter(|signature| *signature != self.valid.signature) {
            Some(signature) => self.ledger.dispatched(signature).any(|run| run.response < seq),
            None => self.ledger.first_effect(outermost.response).is_some_and(|at| at <= seq),
        }
    }

    /// Tells whether the model made `earlier` itself, and has asked for this effect at no other time.
    pub(super) fn is_the_only_attempt(&self, earlier: &Call) -> bool {
        let is_another = |call: &Call| {
            let answered = call.receipt().is_some_and(|receipt| receipt.replay_of.is_some());
            let only_asked_about = call.started.is_none() && call.repeats.is_some();
            let is_the_same = call.first_attempt() == earlier.first_attempt()
                && (self.is_idempotent() || call.id == earlier.id || !call.may_have_effect());
            !is_the_same && !answered && !only_asked_about
        };
        // An idempotent call that was sent again under its key has been answered once already.
        let returned =
            |call: &&Call| call.receipt().is_some_and(|receipt| !receipt.result.is_error);
        self.ledger.dispatched(&self.valid.signature).filter(returned).count() <= 1
            && earlier.id.caller().is_none()
            && earlier.branch.as_deref() == self.branch
            && self.is_alone_in_its_response()
            && !self.ledger.identical(&self.valid.signature).any(is_another)
    }

    /// A model that has been given the stored result, and asks again, may want a new effect. But
    /// each interruption gives cause to run a script again, or to retry what a person was asked about.
    pub(super) fn was_answered_before(&self, earlier: &Call, interruption: u64) -> bool {
        self.ledger.answers_from(earlier).any(|answer| {
            answer.response > interruption || (self.script.is_none() && answer.repeats.is_none())
        })
    }

    /// Tells whether the script that makes this call has been given the result of `earlier` already.
    pub(super) fn own_script_has_taken(&self, earlier: &Call) -> bool {
        self.script.is_some()
            && self.ledger.answers_from(earlier).any(|answer| self.is_sibling(answer))
    }

    /// Tells whether an effect that could have undone `earlier` has followed it. Those that are
    /// asked for again along with this call do not count.
    pub(super) fn has_other_effects_since(&self, earlier: Option<&'a Call>) -> bool {
        // A model's response must go on exactly as the earlier one did.
        let rest = |id: &'a str| {
            self.ledger
                .response_of(id)
                .skip_while(move |call| call.call.id != id)
                .skip(1)
                .collect::<Vec<_>>()
        };
        let then = earlier.map(|earlier| rest(&earlier.call.id)).unwrap_or_default();
        let pairs = then.into_iter().zip(rest(&self.valid.call.id));
        let repeated = pairs.take_while(|(then, now)| then.signature() == now.signature());
        let repeated: HashSet<&str> = repeated.map(|(then, _)| then.id.as_str()).collect();
        self.effects_since(earlier).any(|other| {
            let asked_again = match self.script {
                Some(script) => {
                    other.signature() == script.signature() || self.is_from_the_same_script(other)
                }
                None => repeated.contains(other.id.as_str()),
            };
            // A narrowed run allows the retry of an idempotent call, in spite of another tool's doubt.
            let counts = !self.is_idempotent()
                || other.succeeded()
                || other.call.name == self.valid.call.name;
            counts && !asked_again
        })
    }

    /// Returns what may have taken effect after `earlier`, or in this whole turn if that call was
    /// in another. Further attempts at the same effect are left out.
    pub(super) fn effects_since(
        &self,
        earlier: Option<&'a Call>,
    ) -> impl Iterator<Item = &'a Call> {
        let own: Vec<&Call> = self.lineage().collect();
        let effects = self.ledger.effects_after(earlier.map_or(0, |call| call.started_at));
        effects.filter(move |other| {
            other.may_have_effect()
                && earlier.is_none_or(|earlier| earlier.first_attempt() != other.first_attempt())
                && own.iter().all(|own| own.id != other.id)
        })
    }

    fn is_from_the_same_script(&self, other: &Call) -> bool {
        let its_script = other.id.caller().and_then(|caller| self.ledger.get(caller));
        self.script.zip(its_script).is_some_and(|(own, its)| {
            own.signature() == its.signature() && own.branch == its.branch
        })
    }

    /// Tells whether one run of a script made both calls.
    pub(super) fn is_sibling(&self, other: &Call) -> bool {
        self.script.is_some() && other.id.caller() == self.valid.id.caller()
    }

    /// Tells whether a model asked for both calls at once, so that this one is no retry of the other.
    pub(super) fn shares_its_response_with(&self, other: &Call) -> bool {
        self.in_an_earlier_response(other).is_none() && !self.is_sibling(other)
    }

    /// A script's calls come one by one, so each is alone.
    pub(super) fn is_alone_in_its_response(&self) -> bool {
        let is_twin = |call: &Call| {
            call.id != self.valid.id && call.signature() == Some(&self.valid.signature)
        };
        self.script.is_some() || !self.ledger.response_of(&self.valid.call.id).any(is_twin)
    }

    /// Returns the call if the log has it, and each call that it is part of.
    fn lineage(&self) -> impl Iterator<Item = &'a Call> + use<'a> {
        self.ledger.lineage(self.valid.id.caller().unwrap_or(self.valid.id.as_str()))
    }

    /// Returns the position of the response that the call is part of.
    pub(super) fn response(&self) -> u64 {
        self.lineage().next().map_or(0, |call| call.response)
    }

    pub(super) fn is_idempotent(&self) -> bool {
        self.valid.entry.spec.effect == Effect::Idempotent
    }
}
