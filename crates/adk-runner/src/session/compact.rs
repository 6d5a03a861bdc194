//! Has a conversation summarised before it outgrows the window.

use adk_core::{EventKind, event::Window};
use futures_util::StreamExt;

use super::{Run, Session, driver::Start, resume::Next};
use crate::{error::RunError, log::RunEvent, turn::Turn};

impl Session {
    /// Replaces the earlier turns, and the calls of the latest, by a summary in what the model sees.
    /// The log keeps them. Returns the new window, or nothing if there was nothing to summarise.
    ///
    /// The agent's own model writes the summary, unless it has
    /// [another for that](crate::AgentBuilder::summarise_with). If that fails, or the future is
    /// dropped, the window stays as it was. The latest turn must have no open call.
    pub async fn compact(&self) -> Result<Option<Window>, RunError> {
        let (mut run, mut moved) = (Run::new(self.clone(), Start::Compact), None);
        while let Some(event) = run.next().await {
            if let RunEvent::Event(event) = event?
                && let EventKind::Window(window) = &event.kind
            {
                moved = Some(window.clone());
            }
        }
        Ok(moved)
    }
}

pub(super) async fn compact(turn: &Turn<'_>) -> Result<Next, RunError> {
    if turn.branch.progress(|turn| !turn.open.is_empty()) {
        let why = "the latest turn has open calls; resume it, or send a new message, first";
        return Err(RunError::Input(why.into()));
    }
    let moved = turn.interrupts.unless_interrupted(turn.stepper().move_now()).await;
    // A request that failed has been paid for too.
    turn.branch.log.commit().await?;
    moved.map_err(|_| RunError::Cancelled)??;
    Ok(Next::Nothing)
}
