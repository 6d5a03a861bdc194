//! Whether a call is a new wish, or another attempt at an earlier one.
//!
//! A wrong guess either repeats an effect or loses one. So a call counts as a retry only if it can
//! be nothing else, and as new only if no interruption gave its maker cause to ask again. Whatever
//! lies between is put to a person.

use std::{collections::HashSet, sync::Arc};

use adk_core::{Effect, event::Receipt};

use super::Valid;
use crate::log::{Call, CallId, Ledger, View};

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
    if let Some(doubt) = call.of_doubt() {
        return doubt;
    }
    match (call.of_finished(), call.of_confirmed()) {
        (found @ Repetition::Retry(_), _) | (_, Some(found)) => found,
        (Repetition::None, None) => {
            call.of_earlier_turn().or_else(|| call.of_failed()).unwrap_or(Repetition::None)
        }
        (unclear, None) => unclear,
    }
}

/// A call that can have an effect, and its place in the turn.
struct Candidate<'a> {
    view: &'a View,
    ledger: &'a Ledger,
    branch: Option<&'a str>,
    valid: &'a Valid,
    /// The call that made this one, unless a model did. It need not be Python.
    script: Option<&'a Call>,
}

impl<'a> Candidate<'a> {
    /// Compares the call with those whose outcome nobody knows, in any turn.
    fn of_doubt(&self) -> Option<Repetition<'a>> {
        let identical = |r: &&Arc<Receipt>| r.signature.as_ref() == Some(&self.valid.signature);
        let mut unsettled = self.view.partials.iter().chain(&self.view.doubts);
        let doubt = unsettled.rfind(identical)?;
        let earlier = self.ledger.get(&doubt.result.call);
        let same_effect = self.is_alone_in_its_response();
        if !self.is_idempotent() {
            // Two effects under one key could make the service drop the second.
            let first = doubt.retry_of.as_ref().unwrap_or(&doubt.result.call);
            let has_used_the_key = |call: &Call| {
                call.first_attempt() == first && (call.succeeded() || self.is_sibling(call))
            };
            let same_effect = same_effect
                && earlier.is_none_or(|earlier| self.in_an_earlier_response(earlier).is_some())
                && !self.ledger.dispatched(&self.valid.signature).any(has_used_the_key);
            return Some(Repetition::OfDoubt { doubt, same_effect });
        }
        if earlier.is_some_and(|earlier| self.shares_its_response_with(earlier)) {
            return None;
        }
        // The earlier key would make the service ignore this call, whatever has changed since.
        let overtaken =
            self.effects_since(earlier).any(|other| other.call.name == self.valid.call.name);
        Some(match same_effect && !overtaken {
            true => Repetition::Retry(doubt),
            false => Repetition::OfDoubt { doubt, same_effect: false },
        })
    }

    /// Compares the call with those of this turn that are known to have taken effect.
    fn of_finished(&self) -> Repetition<'a> {
        let Some(interruption) = self.ledger.interruption_before(self.response()) else {
            return Repetition::None;
        };
        if let Some(receipt) = self.retried_by_its_script(interruption).and_then(Call::receipt) {
            return Repetition::Retry(receipt);
        }
        let finished = self.finished();
        let Some((latest, outermost)) = finished.last().copied() else { return Repetition::None };
        // The model has asked for this since, and seen it succeed, so it knows what it wants.
        let is_new =
            outermost.response > interruption && !self.began_before(outermost, interruption);
        if is_new && outermost.succeeded() {
            return Repetition::None;
        }
        let earlier = finished.iter().find(|(call, outermost)| {
            !self.own_script_has_taken(call) && self.began_before(outermost, interruption)
        });
        let Some(receipt) = earlier.and_then(|(call, _)| call.receipt()) else {
            return Repetition::None;
        };
        let sure = self.script.is_none()
            && finished.len() == 1
            && self.is_the_only_attempt(latest)
            && !self.was_answered_before(latest, interruption)
            && !self.has_other_effects_since(Some(latest));
        if sure { Repetition::Retry(receipt) } else { Repetition::Unclear(receipt) }
    }

    /// Judges a call that waited because of a doubt, which has since turned out to have happened.
    fn of_confirmed(&self) -> Option<Repetition<'a>> {
        let confirmed = self.ledger.get(self.valid.id.as_str())?.repeats_confirmed.as_ref()?;
        let earlier = self.ledger.get(&confirmed.result.call);
        if earlier.is_some_and(|earlier| self.shares_its_response_with(earlier)) {
            return None;
        }
        let is_other = |call: &Call| {
            let first = confirmed.retry_of.as_ref().unwrap_or(&confirmed.result.call);
            let is_apart = call.started.is_some() && call.first_attempt() != first;
            call.call.id != confirmed.result.call
                && (is_apart || call.succeeded() || self.is_sibling(call))
        };
        // A script may have caught the failure to try again, or may want the effect twice.
        let sure = !earlier.is_some_and(|earlier| self.is_sibling(earlier))
            && self.is_alone_in_its_response()
            && !self.ledger.identical(&self.valid.signature).any(is_other)
            && !self.has_other_effects_since(earlier);
        Some(if sure { Repetition::Retry(confirmed) } else { Repetition::Unclear(confirmed) })
    }

    /// Compares the call with those of earlier turns that were confirmed during this one. The model
    /// may have been retrying such a call, unless it has since been allowed to make it anew.
    fn of_earlier_turn(&self) -> Option<Repetition<'a>> {
        let identical = |r: &&Arc<Receipt>| r.signature.as_ref() == Some(&self.valid.signature);
        let confirmed = self.ledger.confirmed_from_earlier_turns().iter().rfind(identical)?;
        let made_anew = |call: &Call| call.succeeded() && call.response < self.response();
        (!self.ledger.dispatched(&self.valid.signature).any(made_anew))
            .then_some(Repetition::Unclear(confirmed))
    }

    /// In a narrowed run, an idempotent call that failed may be tried again under its key.
    fn of_failed(&self) -> Option<Repetition<'a>> {
        let latest = self.ledger.dispatched(&self.valid.signature).next_back()?;
        let applies = self.is_idempotent()
            && self.view.is_narrowed()
            && !latest.may_have_effect()
            && self.is_alone_in_its_response();
        latest.receipt().filter(|_| applies).map(Repetition::Retry)
    }

    /// Returns the identical effects that earlier responses had, oldest first, each by its latest
    /// attempt. With each comes the call of that response which it is, or is part of.
    fn finished(&self) -> Vec<(&'a Call, &'a Call)> {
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
    fn in_an_earlier_response(&self, other: &Call) -> Option<&'a Call> {
        let lineage = self.ledger.lineage(other.id.as_str());
        let outermost =
            lineage.take_while(|outer| self.lineage().all(|own| own.id != outer.id)).last()?;
        self.lineage().all(|own| own.response != outermost.response).then_some(outermost)
    }

    /// Tells whether the model could have been unsure of a call at position `seq`: its response had
    /// begun to act. For a script or a Task it is enough that it, or an earlier run of it, was asked for.
    fn began_before(&self, outermost: &Call, seq: u64) -> bool {
        match outermost.signature().filter(|signature| *signature != self.valid.signature) {
            Some(signature) => self.ledger.dispatched(signature).any(|run| run.response < seq),
            None => self.ledger.first_effect(outermost.response).is_some_and(|at| at <= seq),
        }
    }

    /// Returns the one effect that an earlier run of the same script had at this very place, if all
    /// that the kit can see of the two runs is the same up to here.
    fn retried_by_its_script(&self, interruption: u64) -> Option<&'a Call> {
        let script = self.script?;
        let runs = self.ledger.dispatched(script.signature()?);
        let runs = runs.filter(|run| run.branch == script.branch && run.response < script.response);
        let mut found = runs.filter_map(|run| {
            let call = self.at_the_same_place(run, &self.valid.id)?;
            (call.succeeded() && call.signature() == Some(&self.valid.signature))
                .then_some((run, call))
        });
        let (Some((run, earlier)), None) = (found.next(), found.next()) else { return None };
        if !self.began_before(run, interruption)
            || self.was_answered_before(earlier, interruption)
            || self.own_script_has_taken(earlier)
        {
            return None;
        }
        for call in self.ledger.under(Some(script.id.as_str())).rev().filter(|call| !call.is_open())
        {
            let then = self.at_the_same_place(run, &call.id)?;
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
        let unchanged = !self.ledger.under(None).any(is_other_code);
        (unchanged && !self.has_other_effects_since(Some(earlier))).then_some(earlier)
    }

    /// Returns the call that `run` made with the key of the call `id`.
    fn at_the_same_place(&self, run: &Call, id: &CallId) -> Option<&'a Call> {
        self.ledger.get(run.id.inner(id.key()?)?.as_str())
    }

    /// Tells whether the model made `earlier` itself, and has asked for this effect at no other time.
    fn is_the_only_attempt(&self, earlier: &Call) -> bool {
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
    fn was_answered_before(&self, earlier: &Call, interruption: u64) -> bool {
        self.ledger.answers_from(earlier).any(|answer| {
            answer.response > interruption || (self.script.is_none() && answer.repeats.is_none())
        })
    }

    /// Tells whether the script that makes this call has been given the result of `earlier` already.
    fn own_script_has_taken(&self, earlier: &Call) -> bool {
        self.script.is_some()
            && self.ledger.answers_from(earlier).any(|answer| self.is_sibling(answer))
    }

    /// Tells whether an effect that could have undone `earlier` has followed it. Those that are
    /// asked for again along with this call do not count.
    fn has_other_effects_since(&self, earlier: Option<&'a Call>) -> bool {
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
    fn effects_since(&self, earlier: Option<&'a Call>) -> impl Iterator<Item = &'a Call> {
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
    fn is_sibling(&self, other: &Call) -> bool {
        self.script.is_some() && other.id.caller() == self.valid.id.caller()
    }

    /// Tells whether a model asked for both calls at once, so that this one is no retry of the other.
    fn shares_its_response_with(&self, other: &Call) -> bool {
        self.in_an_earlier_response(other).is_none() && !self.is_sibling(other)
    }

    /// A script's calls come one by one, so each is alone.
    fn is_alone_in_its_response(&self) -> bool {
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
    fn response(&self) -> u64 {
        self.lineage().next().map_or(0, |call| call.response)
    }

    fn is_idempotent(&self) -> bool {
        self.valid.entry.spec.effect == Effect::Idempotent
    }
}
