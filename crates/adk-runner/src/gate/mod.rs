//! The one gate. Calls from the model, from plugins, from tools and from Tasks all pass it.

pub(crate) mod answers;
mod case;
mod lane;
mod repetition;
mod rules;
#[cfg(test)]
mod tests;
mod tool_lock;
mod witness;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use adk_core::{
    Effect, EventKind, StoreError, ToolCall,
    event::{ApprovalRequest, Settlement, Settler, Started},
    json::{digest, too_deep},
    plugin::{CallContext, CallDecision},
    store::Commit,
    tool::wire_name,
};
use adk_internal::now_ms;
use futures_util::future::BoxFuture;
use serde_json::Value;

use self::{
    case::{Case, Circumstances},
    rules::Ruling,
    tool_lock::ToolGuard,
};
pub(crate) use self::{
    lane::Lane,
    rules::{Forecast, Refusal, with_reason},
    tool_lock::ToolLock,
};
use crate::{
    catalog::{Catalog, Entry},
    control::Interrupts,
    hooks::{Hooks, Steering},
    log::{Branch, Call, CallId, View, is_unsettled},
    text::excerpt,
};

pub(crate) const CANNOT_WAIT: &str =
    "This call needs approval, which a Task without a store cannot wait for.";

/// Ten years. No deadline is further off.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(3_653 * 86_400);

/// Returns when a wait that begins now has reached its limit.
pub(crate) fn deadline(limit: Option<Duration>) -> Option<u64> {
    limit.map(|limit| now_ms() + limit.min(LONGEST_WAIT).as_millis() as u64)
}

/// Rules on the calls of one agent.
#[derive(Clone, Copy)]
pub(crate) struct Gate<'a> {
    pub(crate) branch: Branch<'a>,
    pub(crate) catalog: &'a Catalog,
    /// The plugins that see tool calls: this agent's, and those of each agent that delegated.
    pub(crate) guards: Hooks<'a>,
    pub(crate) interrupts: Interrupts<'a>,
    pub(crate) steering: &'a Steering<'a>,
    pub(crate) limits: &'a Limits,
}

/// What one agent's calls are held to.
#[derive(Default)]
pub(crate) struct Limits {
    pub(crate) witness_lifetime: Duration,
    /// The threads that pay for a call and have a limit on calls, with that limit.
    pub(crate) calls: Vec<(Option<String>, u32)>,
    /// Whether the session outlives this run, so that a person can be asked.
    pub(crate) can_wait: bool,
    /// How long a wait for a person or a job may last, unless its tool says.
    pub(crate) pause_timeout: Option<Duration>,
    /// The most Tasks of one response, or steps of one workflow, that run at once.
    pub(crate) parallel: usize,
    /// Whether the agent works for a workflow, directly or through other agents.
    pub(crate) is_in_workflow: bool,
    /// Whether the gate has refused a call for the budget.
    pub(crate) out_of_calls: AtomicBool,
}

/// A call to a granted tool, with arguments that match its schema.
pub(crate) struct Valid {
    pub(crate) id: CallId,
    pub(crate) call: ToolCall,
    pub(crate) entry: Arc<Entry>,
    pub(crate) arguments: Value,
    pub(crate) signature: String,
    /// Whether a workflow made the call.
    is_step: bool,
    /// Whether it is such a step, or is part of one.
    pub(crate) is_in_workflow: bool,
}

impl Valid {
    fn new(id: CallId, entry: Arc<Entry>, arguments: Value) -> Self {
        // The log and the person who approves see the arguments exactly as the tool will.
        let call = ToolCall::new(id.as_str(), &*entry.spec.name, &arguments);
        let signature = digest(&call.name, &arguments);
        Self { id, call, entry, arguments, signature, is_step: false, is_in_workflow: false }
    }

    /// Returns what the call acts on, if its tool declares that and the argument is there.
    pub(crate) fn target(&self) -> Option<String> {
        let path = self.entry.spec.target.as_deref()?;
        let argument = match path.starts_with('/') {
            true => self.arguments.pointer(path),
            false => self.arguments.get(path),
        };
        match argument? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}

/// A call whose "started" note is committed. Only this module can make one, and dispatch takes
/// nothing else.
pub(crate) struct Admitted<'v> {
    valid: &'v Valid,
    resumed: bool,
    _floor: Option<ToolGuard>,
}

impl Admitted<'_> {
    pub(crate) fn valid(&self) -> &Valid {
        self.valid
    }

    /// Tells whether the call has been entered before.
    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed
    }
}

/// What the gate made of a call.
pub(crate) enum Passage<'v> {
    Admitted(Admitted<'v>),
    /// The call stays open, and is judged again later.
    Held,
    /// The call is to be closed without running.
    Refused(Refusal),
}

impl Gate<'_> {
    /// Returns the call if it is valid, or else feedback for the model.
    pub(crate) fn validate(
        &self,
        id: CallId,
        call: &ToolCall,
        lane: &Lane,
    ) -> Result<Valid, String> {
        let is_available = |entry: &&Arc<Entry>| {
            let is_the_turn = || self.branch.progress(|it| it.workflow() == Some(&entry.spec.name));
            lane.allows(&entry.spec.name) && (!entry.is_unlisted || lane.is_steps || is_the_turn())
        };
        let Some(entry) = self.catalog.get(&call.name).filter(is_available) else {
            let names = self.catalog.specs.iter().map(|spec| &spec.name);
            let names: Vec<_> = names.filter(|n| lane.allows(n)).map(|n| wire_name(n)).collect();
            let (name, names) = (excerpt(&call.name, 64), names.join(", "));
            return Err(format!("The tool `{name}` is not available. Available tools: [{names}]."));
        };
        let arguments = entry.schema.check(&entry.spec.schema, call)?;
        let (is_step, is_in_workflow) = (lane.is_steps, self.is_in_workflow(lane));
        Ok(Valid { is_step, is_in_workflow, ..Valid::new(id, entry.clone(), arguments) })
    }

    /// Tells whether the calls of a lane are steps of a workflow, or are part of one.
    pub(crate) fn is_in_workflow(&self, lane: &Lane) -> bool {
        lane.is_in_workflow || self.limits.is_in_workflow
    }

    /// Decides on a valid call. One call of a lane is decided at a time, in order.
    ///
    /// `observe` runs a call of the gate's own, when a witness has to be renewed.
    pub(crate) async fn admit<'v, 'o>(
        &self,
        valid: &'v Valid,
        lane: &Lane,
        observe: impl FnOnce(CallId, ToolCall) -> BoxFuture<'o, Result<(), StoreError>>,
    ) -> Result<Passage<'v>, StoreError> {
        let _deciding = lane.deciding().await;
        let tool_lock = lane.tool_lock.take(valid, self.branch.id).await;
        self.steering.is_pending(self.interrupts).await;
        let (mut plugins, mut renewed) = (CallDecision::Allow, false);
        if self.consider(valid, self.circumstances(lane), rules::obstacle).is_none() {
            let asked = self.interrupts.unless_interrupted(self.ask_plugins(valid)).await;
            plugins = asked.unwrap_or_else(|ending| CallDecision::Refuse(ending.detail));
            renewed = !lane.holds(&valid.entry) && self.renew_witness(valid, lane, observe).await?;
            self.steering.is_pending(self.interrupts).await;
        }
        let read_only = valid.entry.spec.effect == Effect::ReadOnly;
        let commit = if read_only { Commit::Written } else { Commit::Synced };
        // The ruling and its event are one step, so no other call comes between them.
        let decide = || {
            let now = Circumstances { plugins, renewed, ..self.circumstances(lane) };
            self.record(valid, lane, self.consider(valid, now, rules::rule), tool_lock)
        };
        self.branch.log.commit_with(commit, decide).await
    }

    /// Says what would become of a call of a rehearsal, or why it would be refused. It logs nothing.
    pub(crate) async fn forecast(&self, valid: &Valid, lane: &Lane) -> Result<Forecast, String> {
        let asked = self.interrupts.unless_interrupted(self.ask_plugins(valid)).await;
        let plugins = asked.unwrap_or_else(|ending| CallDecision::Refuse(ending.detail));
        self.consider(valid, Circumstances { plugins, ..self.circumstances(lane) }, rules::forecast)
    }

    fn circumstances(&self, lane: &Lane) -> Circumstances {
        Circumstances {
            interrupted: self.interrupts.ending().is_some(),
            caller_has_ended: lane.is_closed(),
            steered: self.interrupts.handle.is_steered() && !self.limits.is_in_workflow,
            time_ms: now_ms(),
            plugins: CallDecision::Allow,
            renewed: false,
        }
    }

    fn consider<T>(&self, valid: &Valid, now: Circumstances, ask: impl FnOnce(&Case) -> T) -> T {
        let Self { branch, limits, .. } = self;
        branch.log.view(|view| ask(&Case::new(view, branch.id, valid, limits, now)))
    }

    async fn ask_plugins(&self, valid: &Valid) -> CallDecision {
        let mut strictest = CallDecision::Allow;
        if !self.guards.is_empty() {
            let (run, call) = (self.guards.context(), self.call_context(valid));
            for plugin in self.guards.plugins {
                match plugin.before_tool(&run, &call).await {
                    CallDecision::Allow => {}
                    ask @ CallDecision::Ask(_) => strictest = ask,
                    refusal => return refusal,
                }
            }
        }
        strictest
    }

    /// A person takes longer than a witness lasts. So before an approved call, the observation is
    /// made again, and stands if it sees what the model saw. Returns whether it does.
    async fn renew_witness<'o>(
        &self,
        valid: &Valid,
        lane: &Lane,
        observe: impl FnOnce(CallId, ToolCall) -> BoxFuture<'o, Result<(), StoreError>>,
    ) -> Result<bool, StoreError> {
        if !valid.entry.spec.needs_witness {
            return Ok(false);
        }
        let log = self.branch.log;
        let Some((mut look, before)) =
            self.consider(valid, self.circumstances(lane), witness::to_renew)
        else {
            return Ok(false);
        };
        let id = valid.id.second_look(log.view(|view| view.seq));
        look.id = id.as_str().into();
        observe(id.clone(), look).await?;
        let after = log.call(id.as_str()).and_then(|call| call.receipt()?.witness.clone());
        Ok(after == Some(before))
    }

    /// Logs a question or a start.
    fn record<'v>(
        &self,
        valid: &'v Valid,
        lane: &Lane,
        ruling: Ruling,
        tool_lock: Option<ToolGuard>,
    ) -> Passage<'v> {
        let (call, spec) = (&valid.call, &valid.entry.spec);
        let has_started = self
            .branch
            .log
            .view(|view| view.ledger.get(&call.id).is_some_and(|it| it.started.is_some()));
        match ruling {
            Ruling::Ask { .. } if !self.limits.can_wait => {
                Passage::Refused(Refusal::Reject(CANNOT_WAIT.into()))
            }
            Ruling::Ask { reason, repeats } => {
                let mut request = ApprovalRequest::new(call.clone(), reason);
                request.repeats = repeats;
                // With the schema in the log, any process can check an edit.
                let can_be_edited = !has_started && !too_deep(&spec.schema);
                request.schema = can_be_edited.then(|| spec.schema.clone());
                request.deadline_ms = deadline(spec.approval_timeout.or(self.limits.pause_timeout));
                self.branch.push(EventKind::ApprovalRequested(request));
                lane.hold(&valid.entry);
                Passage::Held
            }
            Ruling::Wait => {
                lane.hold(&valid.entry);
                Passage::Held
            }
            Ruling::Refuse(skip @ Refusal::Skip(_)) => Passage::Refused(skip),
            // A call behind one that waits keeps its place, and is judged when its time comes.
            _ if lane.holds(&valid.entry) => {
                lane.hold(&valid.entry);
                Passage::Held
            }
            // A workflow would go on without the call, and never come back to it.
            Ruling::Refuse(Refusal::Narrowed)
                if valid.is_in_workflow && self.branch.log.view(View::awaits_settlement) =>
            {
                lane.hold(&valid.entry);
                Passage::Held
            }
            Ruling::Refuse(refusal) => Passage::Refused(refusal),
            Ruling::OutOfCalls => {
                self.limits.out_of_calls.store(true, Ordering::Relaxed);
                Passage::Refused(Refusal::Skip("the turn has used all its tool calls".into()))
            }
            Ruling::Start { witnessed, retry_of, approved_by } => {
                let mut started = Started::new(call.clone(), valid.signature.clone(), spec.effect);
                (started.witnessed, started.retry_of) = (witnessed, retry_of);
                started.approved_by = approved_by;
                self.branch.push(EventKind::Started(started));
                if !has_started {
                    self.release_carried(valid);
                }
                Passage::Admitted(Admitted { valid, resumed: has_started, _floor: tool_lock })
            }
        }
    }

    /// Once a person has allowed the repeat of an effect that a fork carried over, that effect is
    /// accounted for, and holds up no later call.
    fn release_carried(&self, valid: &Valid) {
        let repeated = self.branch.log.view(|view| {
            view.ledger.get(valid.id.as_str())?.repeats.as_ref()?;
            let mut sure = view.carried().filter(|it| !is_unsettled(it));
            let earlier = sure.rfind(|it| it.signature.as_ref() == Some(&valid.signature))?;
            Some(Settlement::new(&*earlier.result.call, true, Settler::Person))
        });
        if let Some(settlement) = repeated {
            self.branch.log.push(None, EventKind::Settled(settlement));
        }
    }

    /// Describes a call to plugins.
    pub(crate) fn call_context<'v>(&self, valid: &'v Valid) -> CallContext<'v> {
        let Valid { id, call, entry, arguments, signature, is_step, .. } = valid;
        let mut context = CallContext::new(call, &entry.spec, arguments, signature);
        context.nested = id.caller().is_some();
        // A workflow that goes round in a loop means to.
        if *is_step {
            return context;
        }
        let counts = |other: &&Call| {
            other.id != *id
                && other.branch.as_deref() == self.branch.id
                && !(other.id.is_second_look() || id.is_second_look())
        };
        context.repeats =
            self.branch.log.view(|view| view.ledger.dispatched(signature).filter(counts).count());
        context
    }
}
