//! What a person says to a turn that has stopped.

use adk_core::{
    event::{Allowance, ApprovalRequest, Coverage, Decision, Settlement, Settler},
    store::Signal,
};
use serde_json::Value;

use crate::{
    error::RunError,
    gate::answers,
    log::{REHEARSAL, View},
    turn::Definition,
};

/// What a person says when a turn is resumed. If any part of it is wrong, none applies.
///
/// A reason has at most 10,000 characters, and arguments or an answer at most 8 MiB.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Resume {
    pub(crate) decisions: Vec<Decision>,
    /// The decision for every call that waits for approval and is not named.
    pub(crate) rest: Option<Box<Decision>>,
    pub(crate) settlements: Vec<Settlement>,
    pub(crate) allowances: Vec<Allowance>,
    pub(crate) rehearses: bool,
    by: Option<String>,
}

impl Resume {
    /// Resumes without deciding anything. Waits whose time has come are ended.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets one waiting call run, once. A call that sleeps wakes now.
    pub fn approve(self, call: impl Into<String>) -> Self {
        self.decide(Decision::new(call, true))
    }

    /// Lets one waiting call run with other arguments. They must match its tool's schema, and pass
    /// the gate as the model's did. The model is told.
    pub fn approve_with(self, call: impl Into<String>, arguments: Value) -> Self {
        let mut decision = Decision::new(call, true);
        decision.arguments = Some(arguments);
        self.decide(decision)
    }

    /// Refuses one waiting call, declines a question, or gives up a job. The model is told.
    pub fn deny(self, call: impl Into<String>) -> Self {
        self.decide(Decision::new(call, false))
    }

    /// Does the same, and tells the model why.
    pub fn deny_because(self, call: impl Into<String>, reason: impl Into<String>) -> Self {
        let mut decision = Decision::new(call, false);
        decision.reason = Some(reason.into());
        self.decide(decision)
    }

    /// Answers a tool's question, or gives a job's result by hand.
    pub fn answer(self, call: impl Into<String>, answer: impl Into<Value>) -> Self {
        let mut decision = Decision::new(call, true);
        decision.answer = Some(answer.into());
        self.decide(decision)
    }

    /// Approves every call that waits for approval now and is not named otherwise. Questions, jobs
    /// and sleeping calls go on waiting.
    pub fn approve_all(self) -> Self {
        Self { rest: Some(Decision::new("", true).into()), ..self }
    }

    /// Denies every call that waits for approval now and is not named otherwise.
    pub fn deny_all(self) -> Self {
        Self { rest: Some(Decision::new("", false).into()), ..self }
    }

    /// Does the same, and tells the model why.
    pub fn deny_all_because(self, reason: impl Into<String>) -> Self {
        let mut decision = Decision::new("", false);
        decision.reason = Some(reason.into());
        Self { rest: Some(decision.into()), ..self }
    }

    /// Gives a standing approval: this tool's calls no longer wait for the approval that it
    /// declares, those that wait in the latest turn included. [`Coverage::Nothing`] withdraws it.
    ///
    /// It never covers a call that may repeat an earlier one, one that a plugin asks about, or any
    /// call while an effect of its turn is uncertain.
    pub fn allow(mut self, tool: impl Into<String>, covers: Coverage) -> Self {
        self.allowances.push(Allowance::new(tool, covers));
        self
    }

    /// Runs the rest of a waiting script with real reads and no effects. The turn then still waits,
    /// with one more request, `adk.rehearsal`, that lists the calls. Approving that covers exactly
    /// those. This goes with nothing else.
    ///
    /// Each call that is not read-only returns a made-up result: that tool's latest real one in the
    /// turn, or `None`. Sleeps are skipped. If the list ends early, its `stopped` says why. Any
    /// read-only tool that calls others can be rehearsed. One with effects of its own has to
    /// declare [`rehearses`](adk_core::ToolSpec::rehearses).
    ///
    /// The approval covers each call as often as it is listed, in that script. A person is still
    /// asked about a call that turns out different, a possible repeat, another try at a denied
    /// call, and any call after an uncertain one. Denying the list denies the call at which the
    /// script waits. A list that nobody approves lapses when the script goes on.
    pub fn rehearse(self) -> Self {
        Self { rehearses: true, ..self }
    }

    /// Names who says all this, for the log, in at most 256 bytes.
    pub fn by(self, name: impl Into<String>) -> Self {
        Self { by: Some(name.into()), ..self }
    }

    /// Says whether the effect of an uncertain or unverified call, of any turn, happened.
    ///
    /// If one of the latest turn's did not, the model is told and the turn goes on. To settle only
    /// calls of earlier turns does not resume a turn that was interrupted.
    ///
    /// | The latest turn | After settling |
    /// |---|---|
    /// | Waits, or was interrupted | It goes on. |
    /// | Ended uncertain, and one of its effects did not happen | It goes on, so that the model can try again. |
    /// | Ended uncertain, and a script or a Task was stopped or a call was refused | It goes on once no call is uncertain. |
    /// | Ended uncertain otherwise | It is completed once no call is uncertain. The model is not asked. |
    ///
    /// If a repeat of the call waits for approval, this decides that too. If the first did not
    /// happen, the repeat runs. If it did, a retry gets the stored result, and an identical call
    /// from the same response runs. Where the repeat could be either, a person is asked again.
    pub fn settle(mut self, call: impl Into<String>, happened: bool) -> Self {
        self.settlements.push(Settlement::new(call, happened, Settler::Person));
        self
    }

    fn decide(mut self, decision: Decision) -> Self {
        self.decisions.push(decision);
        self
    }

    /// Tells whether this decides or allows anything.
    pub(super) fn has_answers(&self) -> bool {
        !self.decisions.is_empty() || self.rest.is_some() || !self.allowances.is_empty()
    }

    /// A misspelt standing approval would otherwise be logged, and do nothing.
    pub(super) async fn check_tools(&self, agent: &Definition) -> Result<(), RunError> {
        for Allowance { tool, covers, .. } in &self.allowances {
            if *covers != Coverage::Nothing && !agent.has_tool(tool).await? {
                return Err(RunError::Input(format!("the agent has no tool {tool:?} to allow")));
            }
        }
        Ok(())
    }

    /// Checks the decisions and the standing approvals, and returns them in the order of the log.
    pub(super) fn signals(&self, view: &View) -> Result<Vec<Signal>, RunError> {
        let waiting = view.all_waiting().map(|request| &*request.call.id).collect();
        let named = self.decisions.iter().map(|decision| &*decision.call);
        let unnamed = unnamed(waiting, named, "waiting").map_err(RunError::Input)?;
        let is_left = |request: &&ApprovalRequest| {
            unnamed.contains(&&*request.call.id)
                && answers::can_be_approved(request)
                && !self.allowances.iter().any(|it| answers::covers(view, it, request))
        };
        let rest = view.all_waiting().filter(is_left).filter_map(|request| {
            let mut decision = self.rest.as_deref()?.clone();
            decision.call.clone_from(&request.call.id);
            Some(decision)
        });
        // What is said of one call counts before what is said of a list that has it.
        let mut named = self.decisions.clone();
        let lists: Vec<_> = view.all_waiting().filter(|it| it.call.name == REHEARSAL).collect();
        named.sort_by_key(|decision| lists.iter().any(|list| list.call.id == decision.call));

        let allowances = self.allowances.iter().cloned().map(Signal::Allow);
        let mut signals: Vec<_> = named.into_iter().map(Signal::Decide).collect();
        signals.extend(allowances.chain(rest.map(Signal::Decide)));
        for signal in &mut signals {
            if let Signal::Decide(Decision { by, .. }) | Signal::Allow(Allowance { by, .. }) =
                signal
            {
                by.clone_from(&self.by);
            }
            answers::check(view, signal).map_err(RunError::Input)?;
        }
        Ok(signals)
    }
}

/// Returns the calls of `known` that are not named. Each name must be known, and used once.
pub(super) fn unnamed<'a>(
    known: Vec<&'a str>,
    named: impl Iterator<Item = &'a str>,
    state: &str,
) -> Result<Vec<&'a str>, String> {
    let mut rest = known.clone();
    for call in named {
        match rest.iter().position(|id| *id == call) {
            Some(index) => drop(rest.remove(index)),
            None if known.contains(&call) => return Err(format!("call {call:?} is named twice")),
            None if known.is_empty() => {
                return Err(format!("call {call:?} is not {state}, and no other call is"));
            }
            None => return Err(format!("call {call:?} is not {state}; these are: {known:?}")),
        }
    }
    Ok(rest)
}
