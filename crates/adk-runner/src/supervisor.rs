//! Runs a tool's future as a task of its own, under a deadline.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{State, ToolContext, internal::lock};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tracing::Instrument;

use crate::{
    bridge::{Entrance, Request},
    control::Phase,
    turn::Turn,
};

/// How long an aborted tool may take to reach an await, where it is dropped.
pub(crate) const GRACE: Duration = Duration::from_millis(500);

/// Why a tool's future did not finish.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cut {
    #[error("The call did not finish within its deadline of {0:?}.")]
    Timeout(Duration),
    #[error("The user stopped the call while it was running.")]
    Stopped,
    #[error("The tool crashed.")]
    Panicked,
    /// The tool blocks its thread, so it may still have its effect.
    #[error("The call was cut off, but the tool is still running.")]
    Stuck,
}

/// A task that does not outlive its owner.
pub(crate) struct AbortOnDrop<T>(pub(crate) JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Turn<'_> {
    /// Returns what `work` returned, and the state that it set.
    pub(crate) async fn supervise<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        entrance: Entrance<'_>,
        work: impl FnOnce(ToolContext) -> F,
    ) -> (Result<T, Cut>, State) {
        let (bridge, mut requests) = mpsc::unbounded_channel();
        let changes = Arc::<Mutex<State>>::default();
        let context = self.tool_context(&entrance, bridge, changes.clone());
        let mut task = AbortOnDrop(tokio::spawn(work(context).in_current_span()));
        let mut serving = FuturesUnordered::new();

        // Inner calls have deadlines of their own, so this one's clock stands while they run.
        let allowed = entrance.spec.timeout.unwrap_or(self.agent.tool_timeout);
        let (mut left, mut inner_calls) = (allowed, 0);
        let mut ended = loop {
            let (since, ticking) = (Instant::now(), inner_calls == 0);
            tokio::select! {
                biased;
                done = &mut task.0 => break done.map_err(|_| Cut::Panicked),
                () = self.scope.handle.reached(Phase::Stopped) => break Err(Cut::Stopped),
                () = sleep(left), if ticking => break Err(Cut::Timeout(allowed)),
                Some(was_call) = serving.next() => inner_calls -= usize::from(was_call),
                Some(request) = requests.recv() => {
                    inner_calls += usize::from(matches!(request, Request::Call(..)));
                    serving.push(self.serve(&entrance, request));
                }
            }
            if ticking {
                left = left.saturating_sub(since.elapsed());
            }
        };
        drop(requests);
        entrance.lane.close();
        task.0.abort();
        while serving.next().await.is_some() {}
        if matches!(ended, Err(Cut::Stopped | Cut::Timeout(_))) {
            match timeout(GRACE, &mut task.0).await {
                Ok(Ok(after_all)) => ended = Ok(after_all),
                Ok(Err(_)) => {}
                Err(_) => ended = Err(Cut::Stuck),
            }
        }
        let state = if ended.is_ok() { std::mem::take(&mut *lock(&changes)) } else { State::new() };
        (ended, state)
    }
}
