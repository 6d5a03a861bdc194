//! A run as its caller sees it: a stream of events, or a future of the outcome.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use adk_core::Outcome;
use futures_util::{FutureExt, Stream, StreamExt, future::BoxFuture};
use tracing::Instrument;

use super::{
    Session,
    driver::{self, Start},
};
use crate::{
    control::{Phase, RunHandle},
    error::RunError,
    log::{Outbox, RunEvent},
};

/// One run of the loop. Read it as a [`Stream`] (with `futures::StreamExt`), or
/// await it for the [`Outcome`].
///
/// The run starts when it is first polled, as a task on the current Tokio runtime. The stream ends
/// with the event that has the outcome, with an error, or with both if the model failed. Dropping
/// it [cancels](RunHandle::cancel) the run, so a running tool still records its receipt.
#[must_use = "a run does nothing until it is polled"]
pub struct Run {
    pub(super) session: Session,
    pub(super) start: Option<Start>,
    handle: RunHandle,
    outbox: Arc<Outbox>,
}

impl Run {
    pub(crate) fn new(session: Session, start: Start) -> Self {
        Self { session, start: Some(start), handle: RunHandle::new(), outbox: Arc::default() }
    }

    /// Returns a handle that steers, cancels or stops the run.
    pub fn handle(&self) -> RunHandle {
        self.handle.clone()
    }

    /// Returns the run's session, in which a turn that waits or fails can be resumed.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Reads the run to its end. Awaiting the run does the same, but this can also be spawned.
    pub async fn outcome(mut self) -> Result<Outcome, RunError> {
        let mut outcome = None;
        while let Some(event) = self.next().await {
            outcome = event?.outcome().cloned();
        }
        outcome.ok_or(RunError::Aborted)
    }

    pub(super) fn has_started(&self) -> bool {
        self.start.is_none()
    }

    fn spawn(&self, start: Start) {
        /// Ends the stream even if the task panics or is dropped.
        struct Finish(RunHandle, Arc<Outbox>, Option<RunError>);

        impl Drop for Finish {
            fn drop(&mut self) {
                self.0.advance(Phase::Finished);
                self.1.close(self.2.take());
            }
        }

        let finish = Finish(self.handle(), self.outbox.clone(), Some(RunError::Aborted));
        let run = driver::drive(self.session.clone(), start, self.handle(), self.outbox.clone());
        tokio::spawn(run.in_current_span().map(move |result| {
            let mut finish = finish;
            finish.2 = result.err();
            drop(finish);
        }));
    }
}

impl Stream for Run {
    type Item = Result<RunEvent, RunError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(start) = self.start.take() {
            self.spawn(start);
        }
        self.outbox.poll(cx)
    }
}

impl IntoFuture for Run {
    type Output = Result<Outcome, RunError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.outcome())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.start.is_some() {
            self.handle.advance(Phase::Finished);
        } else if self.handle.phase() != Phase::Finished && !self.handle.is_detached() {
            self.handle.cancel();
            self.session.agent.dropped.add(self.session.key(), self.handle());
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("session", self.session.key()).finish_non_exhaustive()
    }
}
