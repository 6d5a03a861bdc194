//! The loop. There is one of it: conversations, Tasks, delegations and trials all run this.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use adk_core::{
    EventKind, Message, ModelError, Outcome, Plugin, Reason, State, Status, StoreError,
    event::{self, Clarification},
    plugin::{RunContext, RunDecision},
};
use tokio::time::Instant;
use tracing::Instrument;

use crate::{
    RunHandle, Session,
    agent::Definition,
    catalog::Catalog,
    interruption::cancelled,
    log::Log,
    spans,
    view::{Approval, Progress},
};

/// What all the threads of one run share.
pub(crate) struct Scope<'a> {
    pub(crate) log: &'a Log,
    pub(crate) handle: &'a RunHandle,
    pub(crate) session: &'a Session,
}

/// One agent working on one thread of the log. Whatever must outlive a crash is in the log.
pub(crate) struct Turn<'a> {
    pub(crate) scope: &'a Scope<'a>,
    /// The turn that delegated to this one.
    pub(crate) parent: Option<&'a Turn<'a>>,
    pub(crate) agent: &'a Definition,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) branch: Option<&'a str>,
    pub(crate) plugins: Vec<Arc<dyn Plugin>>,
    /// The plugins that see tool calls: this agent's, and those of each agent that delegated.
    pub(crate) guards: Vec<Arc<dyn Plugin>>,
    pub(crate) deadline: Option<Instant>,
    /// Whether the gate has refused a call for the budget.
    pub(crate) out_of_calls: AtomicBool,
}

/// Why the loop cannot go on.
pub(crate) enum Halt {
    Ended(Box<Outcome>),
    Model(ModelError),
    Store(StoreError),
}

impl From<Outcome> for Halt {
    fn from(outcome: Outcome) -> Self {
        Self::Ended(Box::new(outcome))
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl Turn<'_> {
    /// Runs until something ends the turn. A resumed turn enters here like a new one.
    async fn cycle(&self) -> Result<Outcome, Halt> {
        self.unless_interrupted(self.before_run()).await??;
        loop {
            while !self.answer_open_calls().await? {
                if !self.apply_decisions() && !self.is_steered() && self.interruption().is_none() {
                    return Ok(Outcome::new(Status::Waiting));
                }
            }
            if let Some(ending) = self.task_ending().filter(|_| self.may_end()) {
                return Ok(ending);
            }
            self.apply_clarifications();
            self.check_limits()?;

            let reply = self.step().await?;
            if reply.message.calls().next().is_some() {
                self.propose(reply);
            } else if let Some(ending) = self.conclude(reply).await {
                return Ok(ending);
            }
        }
    }

    /// Runs the loop and logs its ending. A failure of the model is returned beside the outcome.
    pub(crate) async fn run(&self) -> Result<(Outcome, Option<ModelError>), StoreError> {
        let span = spans::agent(&self.agent.name, self.log().key());
        let (ending, error) = match self.cycle().instrument(span.clone()).await {
            Ok(ending) => (Ok(ending), None),
            Err(Halt::Ended(ending)) => (Ok(*ending), None),
            Err(Halt::Store(error)) => (Err(error), None),
            Err(Halt::Model(error)) => {
                let overflow = matches!(error, ModelError::ContextOverflow { .. });
                let reason = if overflow { Reason::InputLimit } else { Reason::ModelError };
                (Ok(Outcome::failed(reason, error.to_string())), Some(error))
            }
        };
        let ended = match ending {
            Ok(ending) => self.end(ending).await,
            Err(error) => Err(error),
        };
        spans::agent_ended(&span, ended.as_ref().ok());
        if !self.plugins.is_empty() {
            let unstored = |error: StoreError| Outcome::failed(Reason::Store, error.to_string());
            let (run, outcome) = (self.context(), ended.clone().unwrap_or_else(unstored));
            for plugin in &self.plugins {
                self.unless_stuck(plugin.after_run(&run, &outcome)).await;
            }
        }
        Ok((ended?, error))
    }

    /// Logs the start of a turn, with whatever plugins recall for it.
    pub(crate) async fn open(&self, mut input: event::Input, state: State) {
        if !self.plugins.is_empty() {
            let mut run = RunContext::new(self.log().key().clone(), input.message.clone());
            run.invocation.clone_from(&input.invocation);
            run.steps_left = self.agent.budget.steps;
            run.state = self.log().state();
            Arc::make_mut(&mut run.state).extend(state.clone());
            input.recalled =
                self.unless_interrupted(recall(&self.plugins, &run)).await.unwrap_or_default();
        }
        self.log().push_with(self.branch, EventKind::Input(input), state);
    }

    async fn before_run(&self) -> Result<(), Halt> {
        for plugin in &self.plugins {
            if let RunDecision::Stop(why) = plugin.before_run(&self.context()).await {
                return Err(Outcome::failed(Reason::Plugin, why).into());
            }
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<(), Halt> {
        let ending = self.interruption().or_else(|| {
            if self.out_of_calls.load(Ordering::Relaxed) {
                return Some(Outcome::failed(Reason::CallBudget, "the turn used all its calls"));
            }
            if self.branch.is_some() && self.is_steered() {
                return Some(cancelled("it was superseded by a new message from the user"));
            }
            let out_of_tokens =
                |payer: &Turn| payer.progress(|t| payer.agent.budget.out_of_tokens(t));
            self.progress(|turn| self.agent.budget.exhausted(turn))
                .or_else(|| self.lineage().find_map(out_of_tokens))
        });
        ending.map_or(Ok(()), |ending| Err(ending.into()))
    }

    /// Returns this turn, and then each that delegated to it.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Turn<'_>> {
        std::iter::successors(Some(self), |turn| turn.parent)
    }

    /// The owner talks to the session's own thread. A Task ends, so that this thread can listen.
    pub(crate) fn is_steered(&self) -> bool {
        self.scope.handle.is_steered()
    }

    /// Tells whether no clarification is waiting. If so, none is accepted from now on.
    pub(crate) fn may_end(&self) -> bool {
        self.branch.is_some() || self.scope.handle.try_seal()
    }

    pub(crate) fn apply_clarifications(&self) {
        if self.branch.is_none() {
            for text in self.scope.handle.take_clarifications() {
                self.log().push(None, EventKind::Steered(Clarification::new(text)));
            }
        }
    }

    /// Logs the decisions that came through the inbox, and tells whether there were any.
    fn apply_decisions(&self) -> bool {
        let mut any = false;
        for decision in self.branch.map_or_else(|| self.scope.handle.take_decisions(), |_| vec![]) {
            let approval =
                self.log().view(|view| Some(view.ledger.get(&decision.call)?.approval.clone()));
            if matches!(approval, Some(Approval::Requested(_))) {
                self.log().push(None, EventKind::Decided(decision));
                any = true;
            }
        }
        any
    }

    pub(crate) fn log(&self) -> &Log {
        self.scope.log
    }

    pub(crate) fn progress<T>(&self, read: impl FnOnce(&Progress) -> T) -> T {
        self.log().view(|view| read(&view.thread(self.branch).turn))
    }

    /// Takes the snapshot that plugins see.
    pub(crate) fn context(&self) -> RunContext {
        let state = self.log().state();
        self.progress(|turn| {
            let input = turn.input.as_ref().map(|(_, input)| input);
            let message = input.map_or_else(|| Message::user(""), |input| input.message.clone());
            let mut run = RunContext::new(self.log().key().clone(), message);
            run.invocation = input.map(|input| input.invocation.clone()).unwrap_or_default();
            run.steps = turn.steps;
            run.steps_left = self.agent.budget.steps.saturating_sub(turn.steps);
            run.clarifications = turn.clarifications;
            run.state = state;
            run.receipts.clone_from(&turn.receipts);
            run
        })
    }
}

impl<'a> Turn<'a> {
    /// Makes the turn of the session's own thread.
    pub(crate) fn root(scope: &'a Scope<'a>, catalog: Arc<Catalog>) -> Self {
        let (agent, plugins) = (&*scope.session.agent.0, scope.session.all_plugins());
        scope.log.watch(None, &plugins);
        Self {
            scope,
            parent: None,
            agent,
            catalog,
            branch: None,
            guards: plugins.clone(),
            plugins,
            deadline: agent.budget.time.and_then(|time| Instant::now().checked_add(time)),
            out_of_calls: AtomicBool::new(false),
        }
    }
}

pub(crate) async fn recall(plugins: &[Arc<dyn Plugin>], run: &RunContext) -> Vec<String> {
    let mut recalled = Vec::new();
    for plugin in plugins {
        recalled.extend(plugin.recall(run).await.filter(|text| !text.trim().is_empty()));
    }
    recalled
}
