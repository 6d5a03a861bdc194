//! The loop. There is one of it: conversations, Tasks, delegations and trials all run this.

mod budget;
mod definition;
mod delegation;
mod ending;
mod errand;
pub(crate) mod handoff;
mod inbox;
mod opening;
mod output;
mod retry;
mod task;
pub(crate) mod workflow;

use std::sync::{Arc, OnceLock, atomic::Ordering};

use adk_core::{
    EventKind, Outcome, Plugin, Reason, Status, StoreError, ToolError, ToolOutput,
    event::Clarification, store::Commit,
};
use adk_internal::Dependency;
use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use self::ending::Judge;
pub use self::{budget::Budget, task::Task};
pub(crate) use self::{
    definition::Definition,
    delegation::spec as delegation_spec,
    ending::by_the_evidence,
    errand::{recover, rehearse},
    inbox::Inbox,
    opening::Opening,
    output::Output,
    task::TaskPolicy,
};
use crate::{
    call::{Dispatcher, Loop, Receipts, StandIn},
    catalog::{Action, Current},
    control::{Interrupts, RunHandle, Setback, cancelled, failed},
    gate::{Gate, Limits, ToolLock, Valid},
    hooks::{Hooks, Steering},
    log::{Branch, Log, View},
    spans,
    step::{Halt, Stepper, history},
};

/// What all the threads of one run share.
pub(crate) struct Shared<'a> {
    pub(crate) log: &'a Log,
    pub(crate) handle: &'a RunHandle,
    pub(crate) steering: Steering<'a>,
    pub(crate) inbox: Inbox<'a>,
    pub(crate) setback: OnceLock<Setback>,
    /// The dependencies of the session's handle, which come before any agent's.
    pub(crate) dependencies: &'a [Dependency],
    /// The type that the run's caller wants of the answer.
    pub(crate) output: Option<&'a Output>,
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
    tool_lock: Arc<ToolLock>,
    dependencies: Arc<[Dependency]>,
    /// The turns of the other agents that can be in charge of this thread.
    team: Vec<Turn<'a>>,
}

impl<'a> Turn<'a> {
    /// Makes the turn of the session's own thread. `team` has the catalog of each other agent.
    pub(crate) fn root(
        shared: &'a Shared<'a>,
        agent: &'a Definition,
        catalog: Current,
        team: Vec<Current>,
        plugins: &[Arc<dyn Plugin>],
    ) -> Self {
        shared.log.watch(None, plugins);
        let first = Self::of_the_session(shared, agent, catalog, plugins.to_vec());
        let team = agent.team.iter().zip(team).map(|(member, catalog)| {
            let plugins = plugins.iter().chain(&member.plugins).cloned().collect();
            let dependencies = first.dependencies_for(member);
            Self { dependencies, ..Self::of_the_session(shared, member, catalog, plugins) }
        });
        Self { team: team.collect(), ..first }
    }

    fn of_the_session(
        shared: &'a Shared<'a>,
        agent: &'a Definition,
        catalog: Current,
        plugins: Vec<Arc<dyn Plugin>>,
    ) -> Self {
        Self {
            shared,
            parent: None,
            agent,
            catalog,
            branch: Branch { log: shared.log, id: None },
            interrupts: Interrupts {
                handle: shared.handle,
                setback: &shared.setback,
                deadline: agent.budget.time.and_then(|time| Instant::now().checked_add(time)),
                tool_timeout: agent.tool_timeout,
            },
            plugins: agent.instructor.iter().chain(&plugins).cloned().collect(),
            guards: plugins,
            tool_lock: ToolLock::new(),
            dependencies: shared.dependencies.iter().chain(&agent.dependencies).cloned().collect(),
            team: Vec::new(),
            limits: Limits {
                witness_lifetime: agent.witness_lifetime,
                calls: agent.budget.tool_calls.map(|limit| (None, limit)).into_iter().collect(),
                can_wait: agent.store.is_some(),
                pause_timeout: agent.pause_timeout,
                parallel: agent.budget.parallel as usize,
                is_in_workflow: false,
                out_of_calls: false.into(),
            },
        }
    }

    /// Runs until something ends the turn, or else until another agent is in charge of it. A
    /// resumed turn goes through this like a new one.
    async fn cycle(&self) -> Result<Option<Outcome>, Halt> {
        let output = self.output();
        let answer_schema = output.as_ref().map(|output| &output.schema);
        let steps = Stepper { answer_schema, ..self.stepper() };
        let judge = Judge { output: output.as_ref(), ..self.judge() };
        loop {
            if let Some(ending) = self.answer_open_calls().await? {
                return Ok(Some(ending));
            }
            // Its model would give up, and the workflow would take that for the step's result.
            if self.limits.is_in_workflow && self.branch.log.view(View::awaits_settlement) {
                return Ok(Some(Outcome::new(Status::Waiting)));
            }
            if handoff::complete(self) {
                return Ok(None);
            }
            if let Some(ending) = judge.task_ending().await {
                return Ok(Some(ending));
            }
            self.apply_clarifications().await;
            if let Some(ending) = self.limit_reached() {
                return Ok(Some(ending));
            }
            self.follow_toolsets().await?;
            let reply = steps.take().await?;
            if reply.message.calls().next().is_some() {
                steps.propose(reply);
            } else if let Some(ending) = judge.conclude(reply).await {
                return Ok(Some(ending));
            }
        }
    }

    /// Lets the turn's workflow run, or else each agent that comes to be in charge.
    async fn work(&self) -> Result<Outcome, Halt> {
        if let Some(name) = self.branch.progress(|turn| turn.workflow().map(String::from)) {
            return Box::pin(workflow::run(self, &name)).await;
        }
        loop {
            let turn = self.in_charge().map_err(|why| {
                self.shared.setback.get_or_init(|| Setback::Mismatch(why)).ending()
            })?;
            let span = match turn.agent.id == self.agent.id {
                true => Span::none(),
                false => turn.span(),
            };
            if let Some(ending) = turn.cycle().instrument(span).await? {
                return Ok(ending);
            }
        }
    }

    /// Begins a turn with `opening`, or else goes on with the latest, and logs how that ends.
    pub(crate) async fn run(&self, opening: Option<Opening>) -> Result<Outcome, StoreError> {
        let span = self.span();
        let resumed_at = opening.is_none().then(|| self.branch.progress(|turn| turn.steps));
        let work = async {
            opening::start(self.hooks(&self.plugins), self.interrupts, opening).await?;
            if self.branch.id.is_none() {
                self.shared.inbox.set_open(true);
            }
            self.work().await
        };
        let ended = match work.instrument(span.clone()).await {
            Ok(ending) => self.end(ending).await,
            Err(Halt::Ended(ending)) => self.end(*ending).await,
            Err(Halt::Model(error)) if delegation::is_hopeless(self, &error, resumed_at) => {
                self.end(failed(&error)).await
            }
            Err(Halt::Model(error)) => {
                self.end(self.shared.setback.get_or_init(|| Setback::Model(error)).ending()).await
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
            if self.branch.id.is_none()
                && let Err(error) = self.branch.log.commit_staged().await
            {
                tracing::warn!("the state that a plugin set after the run is not stored: {error}");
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
            let is_steered = !self.limits.is_in_workflow
                && self.shared.steering.is_pending(self.interrupts).await;
            let has_news = self.branch.id.is_none() && self.shared.inbox.has_news_since(began);
            if !is_steered && (!has_news || self.shared.setback.get().is_some()) {
                let waiting = || Outcome::new(Status::Waiting);
                return Ok(Some(self.interrupts.ending_or_setback().unwrap_or_else(waiting)));
            }
        }
    }

    /// Puts the ending on disk. Open calls stay open if the turn can be resumed, as after a kill.
    async fn end(&self, ending: Outcome) -> Result<Outcome, StoreError> {
        if self.branch.id.is_none() {
            self.shared.inbox.set_open(false);
        }
        let interrupted = ending.is_resumable() && self.interrupts.ending_or_setback().is_some();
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
        if let (None, Some(setback)) = (self.branch.id, self.shared.setback.get()) {
            retry::schedule(&self.branch.log.outline(), setback, &mut outcome);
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
        // A Task goes on in spite of another's setback.
        if let (None, Some(setback)) = (self.branch.id, self.shared.setback.get()) {
            return Some(setback.ending());
        }
        // The owner talks to the session's own thread. A Task ends, so that this thread can listen,
        // unless that would end a workflow half way.
        if self.branch.id.is_some()
            && !self.limits.is_in_workflow
            && self.shared.handle.is_steered()
        {
            return Some(cancelled("it was superseded by a new message from the user"));
        }
        self.budget_spent()
    }

    fn budget_spent(&self) -> Option<Outcome> {
        if self.limits.out_of_calls.load(Ordering::Relaxed) {
            return Some(Outcome::failed(Reason::CallBudget, "the turn used all its calls"));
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

    /// Returns the type that the answer must have: the turn's, or else the agent's.
    fn output(&self) -> Option<Output> {
        let asked = self.branch.progress(|turn| turn.input.as_ref()?.1.schema.clone());
        if let Some(schema) = asked {
            let typed = self.shared.output.filter(|output| *output.schema == schema).cloned();
            return Some(typed.unwrap_or_else(|| Output::of_schema(schema.into())));
        }
        // A Task answers with a call, which that setting has no say in.
        let setting = self.agent.prompt.request.settings.response_schema.clone();
        let setting = setting.filter(|_| !self.catalog.completes());
        self.agent.output.clone().or(setting.map(Output::of_schema))
    }

    /// Returns the dependencies of an agent that works for this one.
    fn dependencies_for(&self, agent: &Definition) -> Arc<[Dependency]> {
        let own = self.shared.dependencies.iter().chain(&agent.dependencies);
        own.chain(&*self.dependencies).cloned().collect()
    }

    fn span(&self) -> Span {
        spans::agent(&self.agent.name, &*self.agent.prompt.model, self.shared.log.key())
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
        let (tool_lock, stand_in) = (&self.tool_lock, self.shared.stand_in);
        Dispatcher { gate, turn: self, tool_lock, stand_in, rehearsal: None }
    }

    pub(crate) fn stepper(&self) -> Stepper<'_> {
        Stepper {
            branch: self.branch,
            prompt: &self.agent.prompt,
            catalog: &self.catalog,
            hooks: self.hooks(&self.plugins),
            interrupts: self.interrupts,
            priority: self.shared.priority,
            streams: true,
            answer_schema: None,
        }
    }

    fn judge(&self) -> Judge<'_> {
        Judge {
            branch: self.branch,
            steering: &self.shared.steering,
            is_task: self.catalog.completes(),
            output: None,
            output_key: self.agent.output_key.as_deref(),
            hooks: self.hooks(&self.plugins),
            interrupts: self.interrupts,
        }
    }

    fn hooks<'h>(&'h self, plugins: &'h [Arc<dyn Plugin>]) -> Hooks<'h> {
        Hooks {
            plugins,
            branch: self.branch,
            max_steps: self.agent.budget.steps,
            agent: &self.agent.name,
            dependencies: &self.dependencies,
        }
    }
}

impl Loop for Turn<'_> {
    fn perform<'a>(
        &'a self,
        call: &'a Valid,
        tool_lock: &'a Arc<ToolLock>,
    ) -> BoxFuture<'a, Result<Result<ToolOutput, ToolError>, StoreError>> {
        Box::pin(async move {
            match call.entry.action {
                Action::Delegate(id) => match self.agent.specialist(id) {
                    Some(specialist) => {
                        delegation::delegate(self, specialist, call, tool_lock).await
                    }
                    None => Ok(Err(ToolError::failed("that agent is not available"))),
                },
                Action::Transfer { .. } => Ok(handoff::accept(self, &call.arguments)),
                Action::ReadHistory { .. } => {
                    Ok(history::read(self.branch, &*self.agent.prompt.model, &call.arguments).await)
                }
                _ => {
                    let output = self.output();
                    let judge = Judge { output: output.as_ref(), ..self.judge() };
                    Ok(judge.complete(&call.arguments).await)
                }
            }
        })
    }
}
