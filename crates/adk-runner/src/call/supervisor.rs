//! Runs a tool's future as a task of its own, under a deadline.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{State, ToolContext};
use adk_internal::lock;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tracing::Instrument;

use super::{
    context::{Request, serve, tool_context},
    inner::Caller,
};
use crate::control::{GRACE, Phase};

/// Why a tool's future did not finish.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cut {
    #[error("The call did not finish within its deadline of {0:?}.")]
    Timeout(Duration),
    #[error("The user stopped the call while it was running.")]
    Stopped,
    #[error("The tool crashed.")]
    Panicked,
    #[error("The program ended while this call was running.")]
    Crashed,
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

/// Returns what `work` returned, and the state that it set.
pub(super) async fn supervise<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    caller: &Caller<'_>,
    work: impl FnOnce(ToolContext) -> F,
) -> (Result<T, Cut>, State) {
    let interrupts = caller.dispatcher.gate.interrupts;
    let (bridge, mut requests) = mpsc::unbounded_channel();
    let changes = Arc::<Mutex<State>>::default();
    let context = tool_context(caller, bridge, changes.clone());
    let mut task = AbortOnDrop(tokio::spawn(work(context).in_current_span()));
    let mut serving = FuturesUnordered::new();

    // Inner calls have deadlines of their own, so this one's clock stands while they run.
    let allowed = caller.spec.timeout.unwrap_or(interrupts.tool_timeout);
    let (mut left, mut inner_calls) = (allowed, 0);
    let mut ended = loop {
        let (since, ticking) = (Instant::now(), inner_calls == 0);
        tokio::select! {
            biased;
            done = &mut task.0 => break done.map_err(|_| Cut::Panicked),
            () = interrupts.handle.reached(Phase::Stopped) => break Err(Cut::Stopped),
            () = sleep(left), if ticking => break Err(Cut::Timeout(allowed)),
            Some(was_call) = serving.next() => inner_calls -= usize::from(was_call),
            Some(request) = requests.recv() => {
                inner_calls += usize::from(matches!(request, Request::Call(..)));
                serving.push(serve(caller, request));
            }
        }
        if ticking {
            left = left.saturating_sub(since.elapsed());
        }
    };
    // A tool does not wait for its reports of progress, so its last ones may still be here.
    requests.close();
    while let Ok(request) = requests.try_recv() {
        if matches!(request, Request::Progress(_)) {
            serving.push(serve(caller, request));
        }
    }
    drop(requests);
    caller.lane.close();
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
