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
    /// The threads that pay for the call and have a limit on calls, with that limit.
    call_limits: Vec<(Option<&'a str>, u32)>,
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
    /// A person must be asked.
    Ask {
        reason: String,
        repeats: Option<String>,
    },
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
            call_limits: (turn.lineage())
                .filter_map(|payer| Some((payer.branch, payer.agent.budget.tool_calls?)))
                .collect(),
            plugins: CallDecision::Allow,
            renewed: false,
        }
    }

    pub(super) fn rule(&self, view: &mut View) -> Ruling {
        let out_of_calls = (self.call_limits.iter())
            .any(|(payer, limit)| view.thread(*payer).turn.dispatched >= *limit);
        let bound = view.thread(None).turn.input.as_ref().and_then(|(_, i)| i.target.clone());
        let proof = self.proof(view);
        let (spec, id) = (&*self.valid.entry.spec, &*self.valid.call.id);
        let known = view.ledger.get(id);
        let approved = match known.map(|call| &call.approval) {
            _ if known.is_some_and(|call| call.moot) => {
                return Ruling::Skip("the call that it repeats did take effect".into());
            }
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
                _ if spec.needs_witness && known.is_some_and(|call| !call.suspended) => {
                    Ruling::Skip("it was cut off, and its witness is used up".into())
                }
                CallDecision::Ask(why) if !approved => {
                    Ruling::Ask { reason: why.clone(), repeats: None }
                }
                _ => Ruling::Start { witnessed: None, retry_of: started.retry_of.clone() },
            };
        }
        if let Some(bound) = bound.filter(|_| spec.target.is_some())
            && self.target.as_ref() != Some(&bound)
        {
            return Ruling::Refuse(format!("This run may act only on the target {bound:?}."));
        }

        let doubt =
            view.doubts.iter().rfind(|d| d.signature.as_ref() == Some(&self.valid.signature));
        let doubt = doubt.filter(|_| spec.effect != Effect::ReadOnly);
        let repeats = doubt.filter(|_| spec.effect == Effect::Mutating).map(|d| &d.result.call);
        let approved = approved
            && (repeats.is_none() || repeats == known.and_then(|call| call.repeats.as_ref()));
        let earlier = self.earlier_attempt(view).filter(|_| !approved && doubt.is_none());
        if spec.effect == Effect::Mutating
            && let Some(receipt) = earlier.and_then(|call| call.receipt.clone())
        {
            return Ruling::Replay(receipt);
        }
        let question = match (repeats, &self.plugins) {
            _ if approved => None,
            (Some(doubt), _) => {
                Some(format!("it repeats call {doubt}, which may already have taken effect"))
            }
            (_, CallDecision::Ask(why)) => Some(why.clone()),
            _ => spec.needs_approval.then(|| "the tool needs approval".into()),
        };
        let retry_of = doubt.map(|doubt| doubt.retry_of.as_ref().unwrap_or(&doubt.result.call));
        let retry_of = retry_of.or(earlier.map(Call::first_attempt));
        let harmless = spec.effect == Effect::ReadOnly || retry_of.is_some();
        if question.is_none() && !approved && !harmless && view.is_narrowed() {
            return Ruling::Refuse(
                "An earlier call of this run is uncertain or failed for good, so no new effect is \
                 allowed. Use read-only tools if they help, and then tell the user what is known."
                    .into(),
            );
        }
        if let Some(feedback) = self.missing_witness(&proof) {
            return Ruling::Refuse(feedback);
        }
        if out_of_calls && spec.name != crate::task::COMPLETE {
            return Ruling::OutOfCalls;
        }
        match question {
            Some(reason) => Ruling::Ask { reason, repeats: repeats.cloned() },
            None => Ruling::Start {
                witnessed: self.target.clone().filter(|_| spec.needs_witness),
                retry_of: retry_of.cloned(),
            },
        }
    }

    /// Returns the call of this turn that this one is another attempt at, not a new effect: one
    /// that finished before an interruption or, for an idempotent tool in a narrowed run, any.
    fn earlier_attempt<'v>(&self, view: &'v View) -> Option<&'v Call> {
        let mut same = view.ledger.dispatched(&self.valid.signature);
        let caller = Call::caller(&self.valid.call.id);
        match self.valid.entry.spec.effect {
            Effect::ReadOnly => None,
            Effect::Idempotent if view.is_narrowed() => same.next_back(),
            // A tool that is entered again goes on where it was, so its own calls do not count.
            _ => same.rfind(|earlier| {
                earlier.succeeded()
                    && (earlier.closed_at.0 < view.resumed_at || earlier.settled_late)
                    && (caller.is_none() || Call::caller(&earlier.call.id) != caller)
            }),
        }
    }

    fn missing_witness(&self, proof: &Proof) -> Option<String> {
        let problem = match proof {
            Proof::NotNeeded | Proof::Fresh => return None,
            Proof::Stale(_) if self.renewed => return None,
            Proof::Changed => "could not be observed again, or has changed since it was observed",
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
