//! A worker to run beside a test, and ways to wait for what it does.

use std::time::Duration;

use adk_core::store::{Commit, Outline, SessionFilter};
use adk_internal::now_ms;
use adk_runner::{Session, Worker};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::fixture::*;

pub(crate) struct Working(oneshot::Sender<()>, JoinHandle<()>);

impl Working {
    pub(crate) fn start(agent: &Agent) -> Self {
        Self::with(Worker::new().agent(agent.clone()))
    }

    pub(crate) fn with(worker: Worker) -> Self {
        let (stop, stopped) = oneshot::channel();
        Self(stop, tokio::spawn(worker.run(async { stopped.await.unwrap_or_default() })))
    }

    pub(crate) fn stop(self) -> JoinHandle<()> {
        self.0.send(()).unwrap();
        self.1
    }
}

/// Lets a worker look at the store many times. The test's clock must be paused.
pub(crate) async fn a_while() {
    tokio::time::sleep(Duration::from_secs(30)).await;
}

/// Waits for the next ending after a position.
pub(crate) async fn ending(session: &Session, after: u64) -> Outcome {
    let endings = session.follow(after).filter_map(async |event| event.unwrap().outcome().cloned());
    let mut endings = Box::pin(endings);
    tokio::time::timeout(Duration::from_secs(600), endings.next()).await.unwrap().unwrap()
}

impl World {
    pub(crate) async fn types(&self) -> Vec<String> {
        let name = |event: &std::sync::Arc<Event>| json!(event)["type"].as_str().unwrap().into();
        self.events().await.iter().map(name).collect()
    }

    pub(crate) async fn outline(&self) -> Outline {
        self.store.list(&SessionFilter::only(&key())).await.unwrap().remove(0).outline
    }

    /// Repeats the latest ending, with a due time this many milliseconds from now, and returns the
    /// new position.
    pub(crate) async fn due_in(&self, ms: u64) -> u64 {
        let last = self.events().await.pop().unwrap();
        let EventKind::Ended(mut outcome) = last.kind.clone() else { panic!("{last:?}") };
        outcome.due_ms = Some(now_ms() + ms);
        outcome.will_retry = outcome.status == Status::Failed;
        let event = Event::new(last.seq + 1, EventKind::Ended(outcome));
        let writer = self.store.open(&key()).await.unwrap();
        writer.append(&[event.into()], Commit::Written).await.unwrap();
        last.seq + 1
    }

    /// Detaches a turn in a runtime of its own, and destroys that while a slow call is running.
    pub(crate) fn crash_detached(&self, agent: AgentBuilder) {
        let (world, run) = (self.clone(), agent.build().unwrap().session("s").run("Go."));
        let process = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(async {
                run.detach().await.unwrap();
                world.entered().await;
            });
        };
        std::thread::spawn(process).join().unwrap();
    }
}
