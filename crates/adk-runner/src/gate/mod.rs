//! The one gate. Calls from the model, from plugins, from tools and from Tasks all pass it.

mod confirmation;
mod lane;
mod rules;
mod witness;

use std::sync::{Arc, atomic::Ordering};

use adk_core::{
    Effect, EventKind, StoreError, ToolCall, ToolResult,
    event::{ApprovalRequest, CallStatus, Receipt, Started},
    internal::digest,
    plugin::{CallContext, CallDecision},
    store::Commit,
};
use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;

use self::rules::{Case, Ruling};
pub(crate) use self::{confirmation::CONFIRM, lane::Lane, rules::target_of};
use crate::{
    catalog::Entry,
    text::{annotate, excerpt},
    turn::Turn,
    view::{Approval, Call},
};

pub(crate) const CANNOT_WAIT: &str =
    "This call needs approval, which a Task without a store cannot wait for.";

/// A call to a granted tool, with arguments that match its schema.
pub(crate) struct Valid {
    pub(crate) call: ToolCall,
    pub(crate) entry: Arc<Entry>,
    pub(crate) arguments: Value,
    pub(crate) signature: String,
}

/// A call whose "started" note is committed. Only this module can make one, and dispatch takes
/// nothing else.
pub(crate) struct Admitted {
    valid: Valid,
    resumed: bool,
}

impl Admitted {
    pub(crate) fn valid(&self) -> &Valid {
        &self.valid
    }

    /// Tells whether the call has been entered before.
    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed
    }
}

impl Turn<'_> {
    /// Takes the latest response's calls through the gate. Returns false if some must wait.
    pub(crate) async fn answer_open_calls(&self) -> Result<bool, StoreError> {
        let (open, offered) = self.progress(|turn| (turn.open.clone(), turn.offered.clone()));
        if open.is_empty() {
            return Ok(true);
        }
        let lane = Lane::new(offered);
        // Even if the store fails, each running call is waited for.
        for passed in join_all(open.into_iter().map(|call| self.pass(call, &lane))).await {
            passed?;
        }
        Ok(self.progress(|turn| turn.open.is_empty()))
    }

    /// Takes one call as far as it can go. Afterwards the ledger has its receipt, unless it waits.
    pub(crate) fn pass<'a>(
        &'a self,
        call: ToolCall,
        lane: &'a Lane,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            if self.call(&call.id).is_some_and(|known| known.receipt.is_some()) {
                return Ok(());
            }
            let valid = match self.validate(&call, lane) {
                Ok(valid) => valid,
                Err(feedback) => {
                    let mut receipt = self.unfinished(&call, CallStatus::Rejected, &feedback);
                    receipt.invalid = true;
                    self.close(receipt, Default::default());
                    return Ok(());
                }
            };
            let _place = lane.place(valid.entry.spec.parallel_safe).await;
            if let Some(admitted) = self.admit(valid, lane).await? {
                self.dispatch(admitted).await?;
                if self.call(&call.id).is_some_and(|known| known.receipt.is_none()) {
                    lane.hold();
                }
            }
            self.log().commit().await
        })
    }

    fn validate(&self, call: &ToolCall, lane: &Lane) -> Result<Valid, String> {
        let Some(entry) = self.catalog.get(&call.name).filter(|e| lane.allows(&e.spec.name)) else {
            let names = self.catalog.specs.iter().map(|spec| &spec.name);
            let names: Vec<_> =
                names.filter(|n| lane.allows(n)).map(|n| adk_core::tool::wire_name(n)).collect();
            let (name, names) = (excerpt(&call.name, 64), names.join(", "));
            return Err(format!("The tool `{name}` is not available. Available tools: [{names}]."));
        };
        let arguments = entry.schema.check(&entry.spec.schema, call)?;
        // The log and the person who approves see the arguments exactly as the tool will.
        let call = ToolCall::new(&*call.id, &*entry.spec.name, &arguments);
        let signature = digest(&call.name, &arguments);
        Ok(Valid { call, entry: entry.clone(), arguments, signature })
    }

    /// Decides on a valid call. One call of a lane is decided at a time, in order.
    async fn admit(&self, valid: Valid, lane: &Lane) -> Result<Option<Admitted>, StoreError> {
        let _deciding = lane.door().await;
        let mut case = Case::new(self, &valid);
        if self.obstacle(&valid, lane).is_none() {
            let asked = self.unless_interrupted(self.ask_plugins(&valid)).await;
            case.plugins = asked.unwrap_or_else(|ending| CallDecision::Refuse(ending.detail));
            case.renewed = !lane.is_held() && self.renew_witness(&case).await?;
        }
        let read_only = valid.entry.spec.effect == Effect::ReadOnly;
        let commit = if read_only { Commit::Written } else { Commit::Synced };
        // The ruling and its event are one step, so no other call comes between them.
        let decide = || {
            let ruling = self.log().view(|view| case.rule(view));
            self.record(&valid, lane, self.obstacle(&valid, lane).unwrap_or(ruling))
        };
        let started = self.log().commit_with(commit, decide).await?;
        Ok(started.map(|resumed| Admitted { valid, resumed }))
    }

    /// Returns what stands in the way of a call, whatever the rules would say.
    fn obstacle(&self, valid: &Valid, lane: &Lane) -> Option<Ruling> {
        let own = Call::caller(&valid.call.id).is_none();
        let why = if let Some(ending) = self.interruption() {
            ending.detail
        } else if lane.is_closed() {
            "the call that made it has ended".into()
        } else if own && self.is_steered() {
            "it was superseded by a new message from the user".into()
        } else if own && self.progress(|turn| turn.completion.is_some()) {
            "the Task was already complete".into()
        } else if self.call(&valid.call.id)?.approval == Approval::Denied {
            return Some(Ruling::Refuse("A person denied this call. Do not try it again.".into()));
        } else {
            return None;
        };
        Some(Ruling::Skip(why))
    }

    async fn ask_plugins(&self, valid: &Valid) -> CallDecision {
        let mut strictest = CallDecision::Allow;
        if !self.guards.is_empty() {
            let (run, call) = (self.context(), self.call_context(valid));
            for plugin in &self.guards {
                match plugin.before_tool(&run, &call).await {
                    CallDecision::Allow => {}
                    ask @ CallDecision::Ask(_) => strictest = ask,
                    refusal => return refusal,
                }
            }
        }
        strictest
    }

    /// Logs a ruling. If the call has started, returns whether it had been entered before.
    fn record(&self, valid: &Valid, lane: &Lane, ruling: Ruling) -> Option<bool> {
        let (log, call) = (self.log(), &valid.call);
        let mut receipt = match ruling {
            Ruling::Ask { .. } if !self.can_wait() => {
                self.unfinished(call, CallStatus::Rejected, CANNOT_WAIT)
            }
            Ruling::Ask { reason, repeats } => {
                let mut request = ApprovalRequest::new(call.clone(), reason);
                request.repeats = repeats;
                log.push(self.branch, EventKind::ApprovalRequested(request));
                lane.hold();
                return None;
            }
            Ruling::Wait => {
                lane.hold();
                return None;
            }
            // A call behind one that waits keeps its place, and is judged when its time comes.
            Ruling::Start { .. } | Ruling::Replay(_) | Ruling::Refuse(_) | Ruling::OutOfCalls
                if lane.is_held() =>
            {
                return None;
            }
            Ruling::Start { witnessed, retry_of } => {
                let resumed = self.call(&call.id).is_some_and(|known| known.started.is_some());
                let mut started =
                    Started::new(call.clone(), valid.signature.clone(), valid.entry.spec.effect);
                (started.witnessed, started.retry_of) = (witnessed, retry_of);
                log.push(self.branch, EventKind::Started(started));
                return Some(resumed);
            }
            Ruling::Replay(earlier) => replay(call, &earlier),
            Ruling::Refuse(why) => self.unfinished(call, CallStatus::Rejected, &why),
            Ruling::Skip(why) => self.skipped(call, &why),
            Ruling::OutOfCalls => {
                self.out_of_calls.store(true, Ordering::Relaxed);
                self.skipped(call, "the turn has used all its tool calls")
            }
        };
        receipt.signature = Some(valid.signature.clone());
        self.close(receipt, Default::default());
        None
    }

    /// Tells whether the session outlives this run, so that a person can be asked.
    pub(crate) fn can_wait(&self) -> bool {
        self.scope.session.agent.0.store.is_some()
    }

    /// Returns what the ledger knows of a call.
    pub(crate) fn call(&self, id: &str) -> Option<Call> {
        self.log().view(|view| view.ledger.get(id).cloned())
    }

    pub(crate) fn call_context<'a>(&self, valid: &'a Valid) -> CallContext<'a> {
        let Valid { call, entry, arguments, signature } = valid;
        let mut context = CallContext::new(call, &entry.spec, arguments, signature);
        context.nested = Call::caller(&call.id).is_some();
        context.repeats = self.log().view(|view| {
            let earlier = |c: &&Call| c.call.id != call.id && c.branch.as_deref() == self.branch;
            let chosen =
                |c: &&Call| ![&c.call.id, &call.id].into_iter().any(|id| Call::is_second_look(id));
            view.ledger.dispatched(signature).filter(earlier).filter(chosen).count()
        });
        context
    }
}

/// Answers a call with the stored result of the same call from before an interruption.
fn replay(call: &ToolCall, earlier: &Receipt) -> Receipt {
    let stored = &earlier.result;
    let content = if stored.is_error { "It took effect.".into() } else { stored.content.clone() };
    let mut result = ToolResult::new(call, content);
    result.images.clone_from(&stored.images);
    // A tool that made the call needs the result in its usual shape. The model is told in the
    // result of that tool's own call.
    if Call::caller(&call.id).is_none() {
        let notice = "This call had finished before the run was interrupted, so it was not run \
                      again. This is its stored result.";
        annotate(&mut result.content, "replayed", notice);
    }
    let mut receipt = Receipt::new(CallStatus::Undispatched, result);
    receipt.replay_of = Some(stored.call.clone());
    receipt
}
