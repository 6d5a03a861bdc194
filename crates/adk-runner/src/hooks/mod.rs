//! The plugins of one stage, and the snapshot of the run that they are shown.

mod input;

use std::sync::Arc;

use adk_core::{Message, Plugin, plugin::RunContext};
use adk_internal::Dependency;

pub(crate) use self::input::{Steering, check_input};
use crate::log::Branch;

#[derive(Clone, Copy)]
pub(crate) struct Hooks<'a> {
    pub(crate) plugins: &'a [Arc<dyn Plugin>],
    pub(crate) branch: Branch<'a>,
    /// The model steps that the turn may take in all.
    pub(crate) max_steps: u32,
    pub(crate) agent: &'a str,
    pub(crate) dependencies: &'a Arc<[Dependency]>,
}

impl Hooks<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.plugins.is_empty()
    }

    /// Takes the snapshot of a turn that has yet to be logged.
    pub(crate) fn new_context(&self, input: Message) -> RunContext {
        let log = self.branch.log;
        let mut run = RunContext::new(log.key().clone(), input)
            .within(self.dependencies.clone(), log.staged.clone());
        (run.agent, run.state, run.steps_left) = (self.agent.into(), log.state(), self.max_steps);
        run
    }

    /// Takes the snapshot that plugins see.
    pub(crate) fn context(&self) -> RunContext {
        let message = self.branch.progress(|turn| Some(turn.input.as_ref()?.1.message.clone()));
        let mut run = self.new_context(message.unwrap_or_else(|| Message::user("")));
        self.branch.progress(|turn| {
            let input = turn.input.as_ref().map(|(_, input)| input);
            run.invocation = input.map(|input| input.invocation.clone()).unwrap_or_default();
            run.steps = turn.steps;
            run.steps_left = self.max_steps.saturating_sub(turn.steps);
            run.clarifications = turn.clarifications;
            run.receipts.clone_from(&turn.receipts);
            run
        })
    }
}

/// Collects what plugins recall for a new turn.
pub(crate) async fn recall(plugins: &[Arc<dyn Plugin>], run: &RunContext) -> Vec<String> {
    let mut recalled = Vec::new();
    for plugin in plugins {
        recalled.extend(plugin.recall(run).await.filter(|text| !text.trim().is_empty()));
    }
    recalled
}
