//! The loop. There is one of it: conversations, Tasks, delegations and trials all run this.

mod budget;
mod definition;
mod delegation;
mod ending;
mod inbox;
mod opening;
mod retry;
mod task;

use std::sync::{Arc, OnceLock, atomic::Ordering};

use adk_core::{
    EventKind, ModelError, Outcome, Plugin, Reason, Status, StoreError, ToolError, ToolOutput,
    event::Clarification, store::Commit,
};
use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tracing::Instrument;

use self::ending::Judge;
pub use self::{budget::Budget, task::Task};
pub(crate) use self::{
    definition::Definition,
    delegation::{recover, rehearse, spec as delegation_spec},
    ending::by_the_evidence,
    inbox::Inbox,
    opening::Opening,
    task::TaskPolicy,
};
use crate::{
    call::{Dispatcher, Loop, Receipts, StandIn},
    catalog::{Action, Current},
    control::{Interrupts, RunHandle, cancelled, failed},
    gate::{Gate, Limits, Valid},
    hooks::{Hooks, Steering},
    log::{Branch, Log},
    spans,
    step::{Halt, Stepper, history},
};

/// What all the threads of one run share.
pub(crate) struct Shared<'a> {
    pub(crate) log: &'a Log,
    pub(crate) handle: &'a RunHandle,
    pub(crate) steering: Steering<'a>,
    pub(crate) inbox: Inbox<'a>,
    /// The first failure of any model of the run.
    pub(crate) model_failure: OnceLock<ModelError>,
    pub(crate) priority: adk_core::model::Priority,
    pub(crate) stand_in: Option<&'a StandIn>,
}

/// One agent working on one thread of the log. Whatever must outlive a crash is in the log.
pub(crate) struct Turn<'a> {
    shared: &'a Shared<'a>,
    /// The turn that delegated to this one.
    parent: Option<&'a Turn<'a>>,
    pub(crate) agent: &'a Definition,
    pub(crate) catalog: Current,
    pub(crate) branch: Branch<'a>,
    pub(crate) interrupts: Interrupts<'a>,
    plugins: Vec<Arc<dyn Plugin>>,
    /// The plugins that see tool calls: this agent's, and those of each agent that delegated.
    guards: Vec<Arc<dyn Plugin>>,
    limits: Limits,
}

impl<'a> Turn<'a> {
    /// Makes the turn of the session's own thread.
    pub(crate) fn root(
        shared: &'a Shared<'a>,
        agent: &'a Definition,
        catalog: Current,
        plugins: Vec<Arc<dyn Plugin>>,
    ) -> Self {
        shared.log.watch(None, &plugins);
        Self {
            shared,
            parent: None,
            agent,
            catalog,
            branch: Branch { log: shared.log, id: None },
            interrupts: Interrupts {
                handle: shared.handle,
                model_failure: &shared.model_failure,
                deadline: agent.budget.time.and_then(|time| Instant::now().checked_add(time)),
                tool_timeout: agent.tool_timeout,
            },
            guards: plugins.clone(),
            plugins,
            limits: Limits {
                witness_lifetime: agent.witness_lifetime,
                calls: agent.budget.tool_calls.map(|limit| (None, limit)).into_iter().collect(),
                can_wait: agent.store.is_some(),
                pause_timeout: agent.pause_timeout,
                out_of_calls: false.into(),
            },
        }
    }

    /// Runs until something ends the turn. A resumed turn goes through this like a new one.
    async fn cycle(&self) -> Result<Outcome, Halt> {
        let (steps, judge) = (self.stepper(), self.judge());
        loop {
            if let Some(ending) = self.answer_open_calls().await? {
                return Ok(ending);
            }
            if let Some(ending) = judge.task_ending().await {
                return Ok(ending);
            }
            self.apply_clarifications().await;
            if let Some(ending) = self.limit_reached() {
                return Ok(ending);
            }

            self.follow_toolsets().await?;
            let reply = steps.take().await?;
            if reply.message.calls().next().is_some() {
                steps.propose(reply);
            } else if let Some(ending) = judge.conclude(reply).await {
                return Ok(ending);
            }
        }
    }

    /// Begins a turn with `opening`, or else goes on with the latest, and logs how that ends.
    pub(crate) async fn run(&self, opening: Option<Opening>) -> Result<Outcome, StoreError> {
        let span = spans::agent(&self.agent.name, &*self.agent.prompt.model, self.shared.log.key());
        let resumed_at = opening.is_none().then(|| self.branch.progress(|turn| turn.steps));
        let work = async {
            opening::start(self.hooks(&self.plugins), self.interrupts, opening).await?;
            if self.branch.id.is_none() {
                self.shared.inbox.set_open(true);
            }
            self.cycle().await
        };
        let ended = match work.instrument(span.clone()).await {
            Ok(ending) => self.end(ending).await,
            Err(Halt::Ended(ending)) => self.end(*ending).await,
            Err(Halt::Model(error)) if delegation::is_hopeless(self, &error, resumed_at) => {
                self.end(failed(&error)).await
            }
            Err(Halt::Model(error)) => {
                self.end(failed(self.shared.model_failure.get_or_init(|| error))).await
            }
            Err(Halt::Store(error)) => Err(error),
        };
        spans::agent_ended(&span, ended.as_ref().ok());
        if !self.plugins.is_empty() {
            let unstored = |error: StoreError| Outcome::failed(Reason::Store, error.to_string());
            let run = self.hooks(&self.plugins).context();
            let outcome = ended.clone().unwrap_or_else(unstored);
            for plugin in &self.plugins {
                self.interrupts.unless_stuck(plugin.after_run(&run, &outcome)).await;
            }
        }
        ended
    }

    /// Lists the tools again if they may have changed. Receipts do not wait for that.
    async fn follow_toolsets(&self) -> Result<(), Halt> {
        if self.catalog.is_behind(&self.agent.tools) {
            self.branch.log.commit().await?;
            self.interrupts.unless_interrupted(self.catalog.refresh(&self.agent.tools)).await?;
        }
        Ok(())
    }

    /// Takes the open calls as far as they go, and returns the run's ending if some of them wait.
    async fn answer_open_calls(&self) -> Result<Option<Outcome>, Halt> {
        loop {
            let began = self.branch.log.view(|view| view.seq);
            if self.dispatcher().answer_open_calls().await? {
                return Ok(None);
            }
            let is_steered = self.shared.steering.is_pending(self.interrupts).await;
            let has_news = self.branch.id.is_none() && self.shared.inbox.has_news_since(began);
            if !is_steered && !has_news {
                let waiting = || Outcome::new(Status::Waiting);
                return Ok(Some(self.interrupts.ending().unwrap_or_else(waiting)));
            }
        }
    }

    /// Puts the ending on disk. Open calls stay open if the turn can be resumed, as after a kill.
    async fn end(&self, ending: Outcome) -> Result<Outcome, StoreError> {
        if self.branch.id.is_none() {
            self.shared.inbox.set_open(false);
        }
        let interrupted = ending.is_resumable() && self.interrupts.ending().is_some();
        let goes_on = interrupted || ending.status == Status::Waiting;
        if !goes_on {
            Receipts(self.branch).close_under(self.branch.id, &ending.detail);
        }
        while !self.judge().may_end().await {
            self.apply_clarifications().await;
        }
        let mut outcome = by_the_evidence(self.branch, ending);
        let commit = match self.branch.id {
            None => Commit::Synced,
            // Such a Task has not ended: its delegation is suspended instead.
            Some(_) if goes_on => return Ok(outcome),
            Some(_) => Commit::Written,
        };
        if let (None, Some(error)) = (self.branch.id, self.shared.model_failure.get()) {
            retry::schedule(&self.branch.log.outline(), error, &mut outcome);
        }
        let ended = match (self.branch.id, outcome.status) {
            (None, Status::Cancelled) if self.shared.handle.is_handed_over() => {
                EventKind::HandedOver
            }
            _ => EventKind::Ended(outcome.clone()),
        };
        self.branch.log.commit_with(commit, || self.branch.push(ended)).await?;
        Ok(outcome)
    }

    fn limit_reached(&self) -> Option<Outcome> {
        if let Some(ending) = self.interrupts.ending() {
            return Some(ending);
        }
        if self.limits.out_of_calls.load(Ordering::Relaxed) {
            return Some(Outcome::failed(Reason::CallBudget, "the turn used all its calls"));
        }
        // The owner talks to the session's own thread. A Task ends, so that this thread can listen.
        if self.branch.id.is_some() && self.shared.handle.is_steered() {
            return Some(cancelled("it was superseded by a new message from the user"));
        }
        let mut payers = std::iter::successors(Some(self), |turn| turn.parent);
        let spent = |payer: &Turn| payer.branch.progress(|turn| payer.agent.budget.spent(turn));
        let exhausted = self.branch.progress(|turn| self.agent.budget.exhausted(turn));
        exhausted.or_else(|| payers.find_map(spent))
    }

    async fn apply_clarifications(&self) {
        if self.shared.steering.is_pending(self.interrupts).await && self.branch.id.is_none() {
            for text in self.shared.handle.take_clarifications() {
                self.branch.push(EventKind::Steered(Clarification::new(text)));
            }
        }
    }

    fn dispatcher(&self) -> Dispatcher<'_> {
        let gate = Gate {
            branch: self.branch,
            catalog: &self.catalog,
            guards: self.hooks(&self.guards),
            interrupts: self.interrupts,
            steering: &self.shared.steering,
            limits: &self.limits,
        };
        Dispatcher { gate, turn: self, stand_in: self.shared.stand_in, rehearsal: None }
    }

    fn stepper(&self) -> Stepper<'_> {
        Stepper {
            branch: self.branch,
            prompt: &self.agent.prompt,
            catalog: &self.catalog,
            hooks: self.hooks(&self.plugins),
            interrupts: self.interrupts,
            priority: self.shared.priority,
            streams: true,
        }
    }

    fn judge(&self) -> Judge<'_> {
        Judge {
            branch: self.branch,
            steering: &self.shared.steering,
            is_task: self.catalog.completes(),
            hooks: self.hooks(&self.plugins),
            interrupts: self.interrupts,
        }
    }

    fn hooks<'h>(&'h self, plugins: &'h [Arc<dyn Plugin>]) -> Hooks<'h> {
        Hooks { plugins, branch: self.branch, max_steps: self.agent.budget.steps }
    }
}

impl Loop for Turn<'_> {
    fn perform<'a>(
        &'a self,
        call: &'a Valid,
    ) -> BoxFuture<'a, Result<Result<ToolOutput, ToolError>, StoreError>> {
        Box::pin(async move {
            match call.entry.action {
                Action::Delegate(index) => {
                    delegation::delegate(self, &self.agent.specialists[index], call).await
                }
                Action::ReadHistory { .. } => {
                    Ok(history::read(self.branch, &*self.agent.prompt.model, &call.arguments).await)
                }
                _ => Ok(self.judge().complete(&call.arguments).await),
            }
        })
    }
}
