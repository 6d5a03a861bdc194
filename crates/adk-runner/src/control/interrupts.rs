//! How a cancellation, a hard stop and the clock reach what a run is waiting for.

use std::{sync::OnceLock, time::Duration};

use adk_core::{ModelError, Outcome, Reason, Status};
use tokio::time::{Instant, sleep};

use super::{Phase, RunHandle};

/// How long an aborted tool or hook may take to reach an await, where it is dropped.
pub(crate) const GRACE: Duration = Duration::from_millis(500);

/// Why a Task or a workflow has been left open, other than to wait for someone. Whatever runs beside
/// it goes on, and the run then ends with this.
pub(crate) enum Setback {
    Model(ModelError),
    Mismatch(String),
    /// The code of the turn's own workflow has failed.
    Workflow(String),
}

impl Setback {
    pub(crate) fn ending(&self) -> Outcome {
        match self {
            Self::Model(error) => failed(error),
            Self::Mismatch(why) => Outcome::failed(Reason::Mismatch, why),
            Self::Workflow(why) => Outcome::failed(Reason::WorkflowFailed, why),
        }
    }
}

/// What can cut one agent's work short.
#[derive(Clone, Copy)]
pub(crate) struct Interrupts<'a> {
    pub(crate) handle: &'a RunHandle,
    /// The run's first setback.
    pub(crate) setback: &'a OnceLock<Setback>,
    pub(crate) deadline: Option<Instant>,
    /// The time of a tool that declares none.
    pub(crate) tool_timeout: Duration,
}

impl Interrupts<'_> {
    /// Returns the ending that a cancellation or the clock asks for.
    pub(crate) fn ending(&self) -> Option<Outcome> {
        if self.handle.phase() >= Phase::Cancelled {
            return Some(cancelled("the run was cancelled"));
        }
        let late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        late.then(|| Outcome::failed(Reason::TimeBudget, "the run used all of its time"))
    }

    /// Returns that ending, or else the one that a setback leads to.
    pub(crate) fn ending_or_setback(&self) -> Option<Outcome> {
        self.ending().or_else(|| self.setback.get().map(Setback::ending))
    }

    /// Waits for an [`ending`](Self::ending).
    pub(crate) async fn interrupted(&self) -> Outcome {
        loop {
            let cancelled = self.handle.reached(Phase::Cancelled);
            match self.deadline {
                Some(deadline) => drop(tokio::time::timeout_at(deadline, cancelled).await),
                None => cancelled.await,
            }
            if let Some(ending) = self.ending() {
                return ending;
            }
        }
    }

    /// Drops `work` if it has to wait once the run is interrupted.
    pub(crate) async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Outcome> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            ending = self.interrupted() => Err(ending),
        }
    }

    /// Gives `work` the time of a tool, which a cancellation does not shorten and a hard stop does.
    pub(crate) async fn unless_stuck<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let stopped = async {
            self.handle.reached(Phase::Stopped).await;
            sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = stopped => None,
            () = sleep(self.tool_timeout) => None,
        }
    }
}

pub(crate) fn failed(error: &ModelError) -> Outcome {
    let overflow = matches!(error, ModelError::ContextOverflow { .. });
    let reason = if overflow { Reason::InputLimit } else { Reason::ModelError };
    Outcome::failed(reason, error.to_string())
}

pub(crate) fn cancelled(why: &str) -> Outcome {
    let mut outcome = Outcome::new(Status::Cancelled);
    outcome.detail = why.into();
    outcome
}
