//! The start of a run: what plugins recall and decide before the first step.

use std::sync::Arc;

use adk_core::{
    EventKind, Outcome, Reason, State, event,
    plugin::{RunContext, RunDecision},
    store::Commit,
};

use crate::{
    control::Interrupts,
    hooks::{Hooks, recall},
    step::Halt,
};

/// The start of a new turn, which is not logged yet.
pub(crate) struct Opening {
    pub(crate) input: event::Input,
    pub(crate) state: State,
}

/// Logs the start of a turn, if this is one, and fails unless the plugins let the run go ahead.
pub(super) async fn start(
    hooks: Hooks<'_>,
    interrupts: Interrupts<'_>,
    opening: Option<Opening>,
) -> Result<(), Halt> {
    let Some(Opening { mut input, state }) = opening else {
        return interrupts.unless_interrupted(before_run(hooks, &hooks.context())).await?;
    };
    let (log, mut verdict) = (hooks.branch.log, Ok(()));
    if !hooks.is_empty() {
        let mut run = hooks.new_context(input.message.clone());
        run.invocation.clone_from(&input.invocation);
        Arc::make_mut(&mut run.state).extend(state.clone());
        let recalled = interrupts.unless_interrupted(recall(hooks.plugins, &run)).await;
        input.recalled = recalled.unwrap_or_default();
        let asked = interrupts.unless_interrupted(before_run(hooks, &run)).await;
        verdict = asked.unwrap_or_else(|ending| Err(ending.into()));
    }
    input.withheld = verdict.is_err();
    let (message, is_detached) = (input.message.clone(), input.detached);
    log.push_with(hooks.branch.id, EventKind::Input(input), state);
    // A turn that was cancelled here can be resumed, and then needs its files.
    if !matches!(&verdict, Err(Halt::Ended(ending)) if !ending.is_resumable()) {
        log.push_attached(&message);
    }
    // Its client is told that the turn will be run, and will not send it again.
    if is_detached && verdict.is_ok() {
        log.commit_with(Commit::Synced, || ()).await?;
    }
    verdict
}

async fn before_run(hooks: Hooks<'_>, run: &RunContext) -> Result<(), Halt> {
    for plugin in hooks.plugins {
        if let RunDecision::Stop(why) = plugin.before_run(run).await {
            return Err(Outcome::failed(Reason::Plugin, why).into());
        }
    }
    Ok(())
}
