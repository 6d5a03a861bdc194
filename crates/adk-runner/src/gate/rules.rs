//! The gate's rules, as a function of the log. Nothing here waits or writes.

use std::{sync::Arc, time::Duration};

use adk_core::{Effect, ToolSpec, event::Receipt, plugin::CallDecision};
use serde_json::Value;

use super::{Valid, witness::Proof};
use crate::{
    turn::Turn,
    view::{Approval, Call, View},
};

/// A valid call, and what the rules need to know beside the log.
pub(super) struct Case<'a> {
    pub(super) valid: &'a Valid,
    pub(super) branch: Option<&'a str>,
    pub(super) target: Option<String>,
    pub(super) witness_lifetime: Duration,
    max_calls: Option<u32>,
    /// The strictest decision of the plugins.
    pub(super) plugins: CallDecision,
    /// Whether the target has just been observed again, and found unchanged.
    pub(super) renewed: bool,
}

pub(super) enum Ruling {
    Start {
        witnessed: Option<String>,
        retry_of: Option<String>,
    },
    /// A person must be asked, for this reason.
    Ask(String),
    /// A person has been asked, and has not answered.
    Wait,
    /// The stored result of an earlier call is the answer.
    Replay(Arc<Receipt>),
    Refuse(String),
    /// There is nothing wrong with the call, but its moment has passed.
    Skip(String),
    OutOfCalls,
}

impl<'a> Case<'a> {
    pub(super) fn new(turn: &'a Turn<'_>, valid: &'a Valid) -> Self {
        Self {
            valid,
            branch: turn.branch,
            target: target_of(&valid.entry.spec, &valid.arguments),
            witness_lifetime: turn.agent.witness_lifetime,
            max_calls: turn.agent.budget.tool_calls,
            plugins: CallDecision::Allow,
            renewed: false,
        }
    }

    pub(super) fn rule(&self, view: &mut View) -> Ruling {
        let dispatched = view.thread(self.branch).turn.dispatched;
        let bound = view.thread(None).turn.input.as_ref().and_then(|(_, i)| i.target.clone());
        let proof = self.proof(view);
        let (spec, id) = (&*self.valid.entry.spec, &*self.valid.call.id);
        let known = view.ledger.get(id);
        let approved = match known.map(|call| &call.approval) {
            Some(Approval::Requested(_)) => return Ruling::Wait,
            approval => approval == Some(&Approval::Approved),
        };
        if let CallDecision::Refuse(why) = &self.plugins {
            return Ruling::Refuse(why.clone());
        }
        if let Some(started) = known.and_then(|call| call.started.as_ref()) {
            // The call was admitted before, and is entered again as the same attempt.
            return match &self.plugins {
                _ if view.ledger.only_waits(id) => Ruling::Wait,
                CallDecision::Ask(why) if !approved => Ruling::Ask(why.clone()),
                _ => Ruling::Start { witnessed: None, retry_of: started.retry_of.clone() },
            };
        }
        if let Some(bound) = bound.filter(|_| spec.target.is_some())
            && self.target.as_ref() != Some(&bound)
        {
            return Ruling::Refuse(format!("This run may act only on the target {bound:?}."));
        }

        let doubt =
            view.doubts.iter().find(|d| d.signature.as_ref() == Some(&self.valid.signature));
        let doubt = doubt.filter(|_| spec.effect != Effect::ReadOnly);
        let repeats_doubt = doubt.filter(|_| spec.effect == Effect::Mutating);
        if let Some(earlier) = self.finished_before(view).filter(|_| !approved && doubt.is_none()) {
            return Ruling::Replay(earlier);
        }
        let question = match (repeats_doubt, &self.plugins) {
            _ if approved => None,
            (Some(doubt), _) => Some(format!(
                "it repeats call {}, which may already have taken effect",
                doubt.result.call
            )),
            (_, CallDecision::Ask(why)) => Some(why.clone()),
            _ => spec.needs_approval.then(|| "the tool needs approval".into()),
        };
        if question.is_none() && !approved && self.is_narrowed_out(view, doubt.is_some()) {
            return Ruling::Refuse(
                "An earlier call of this run is uncertain or failed for good, so no new effect is \
                 allowed. Use read-only tools if they help, and then tell the user what is known."
                    .into(),
            );
        }
        if let Some(feedback) = self.missing_witness(&proof) {
            return Ruling::Refuse(feedback);
        }
        if self.max_calls.is_some_and(|max| dispatched >= max) && spec.name != crate::task::COMPLETE
        {
            return Ruling::OutOfCalls;
        }
        question.map(Ruling::Ask).unwrap_or_else(|| Ruling::Start {
            witnessed: self.target.clone().filter(|_| spec.needs_witness),
            retry_of: doubt.map(|d| d.retry_of.clone().unwrap_or_else(|| d.result.call.clone())),
        })
    }

    /// Returns the receipt of the same mutating call, if it finished before the run was resumed.
    /// A tool that is entered again goes on where it was, so its own earlier calls do not count.
    fn finished_before(&self, view: &View) -> Option<Arc<Receipt>> {
        let caller = Call::caller(&self.valid.call.id);
        let finished = view.ledger.dispatched(&self.valid.signature).rfind(|earlier| {
            earlier.succeeded()
                && earlier.closed_at.0 < view.resumed_at
                && (caller.is_none() || Call::caller(&earlier.call.id) != caller)
        });
        finished.filter(|_| self.valid.entry.spec.effect == Effect::Mutating)?.receipt.clone()
    }

    fn is_narrowed_out(&self, view: &View, retries_doubt: bool) -> bool {
        let narrowed = view.ledger.fatal || view.own_doubts().any(|doubt| doubt.uncertain);
        let retry = || retries_doubt || view.ledger.dispatched(&self.valid.signature).count() > 0;
        narrowed
            && match self.valid.entry.spec.effect {
                Effect::ReadOnly => false,
                Effect::Idempotent => !retry(),
                Effect::Mutating => true,
            }
    }

    fn missing_witness(&self, proof: &Proof) -> Option<String> {
        let problem = match proof {
            Proof::NotNeeded | Proof::Fresh => return None,
            Proof::Stale(_) if self.renewed => return None,
            Proof::Changed => "has changed since it was observed",
            Proof::Stale(_) => "was observed too long ago",
            Proof::Missing => "has not just been observed",
        };
        Some(format!(
            "The target {:?} {problem}. Observe it with its observing tool, and make this call in \
             your next response. Each observation is good for one call.",
            self.target.as_deref().unwrap_or_default()
        ))
    }
}

/// Returns what a call acts on, if its tool declares that and the argument is there.
pub(crate) fn target_of(spec: &ToolSpec, arguments: &Value) -> Option<String> {
    let path = spec.target.as_deref()?;
    match if path.starts_with('/') { arguments.pointer(path) } else { arguments.get(path) }? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
