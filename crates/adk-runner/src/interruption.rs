//! How a cancellation, a hard stop and the clock reach what a run is waiting for.

use adk_core::{Outcome, Reason, Status};
use tokio::time::{Instant, sleep};

use crate::{control::Phase, supervisor::GRACE, turn::Turn};

impl Turn<'_> {
    /// Returns the ending that a cancellation or the clock asks for.
    pub(crate) fn interruption(&self) -> Option<Outcome> {
        if self.scope.handle.phase() >= Phase::Cancelled {
            return Some(cancelled("the run was cancelled"));
        }
        let late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        late.then(|| Outcome::failed(Reason::TimeBudget, "the run used all of its time"))
    }

    /// Waits for an [`interruption`](Self::interruption).
    pub(crate) async fn interrupted(&self) -> Outcome {
        loop {
            let cancelled = self.scope.handle.reached(Phase::Cancelled);
            match self.deadline {
                Some(deadline) => drop(tokio::time::timeout_at(deadline, cancelled).await),
                None => cancelled.await,
            }
            if let Some(ending) = self.interruption() {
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
            self.scope.handle.reached(Phase::Stopped).await;
            sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = stopped => None,
            () = sleep(self.agent.tool_timeout) => None,
        }
    }
}

pub(crate) fn cancelled(why: &str) -> Outcome {
    let mut outcome = Outcome::new(Status::Cancelled);
    outcome.detail = why.into();
    outcome
}
