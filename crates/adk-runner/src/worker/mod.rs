//! Claims the sessions that are due from their stores, and runs them.

mod pool;

use std::{collections::BTreeMap, pin::pin, time::Duration};

use adk_core::StoreError;
use adk_internal::now_ms;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use self::pool::RunPool;
use crate::agent::Agent;

/// The pause between two looks at a store in which nothing was due.
const POLL: Duration = Duration::from_millis(250);

/// The least pause between two looks, however many runs end.
const REST: Duration = Duration::from_millis(20);

/// The most sessions that are claimed at once, so that other workers get their share.
const BATCH: usize = 32;

/// Finishes the work that no client waits for: it continues detached turns whose process has died,
/// wakes timers and deadlines, begins queued messages, and puts the effects of dead runs in doubt.
///
/// Any number of workers, in any number of processes, may share a store.
///
/// ```
/// use adk_core::ScriptedModel;
/// use adk_runner::{Agent, Worker};
/// use futures_util::StreamExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let agent = Agent::builder(ScriptedModel::new().say("Done.")).build()?;
/// let session = agent.session("report");
/// session.enqueue("Write the report.").await?;
///
/// // A real program waits for a signal here.
/// let shutdown = async {
///     session.follow(0).any(async |event| event.is_ok_and(|it| it.outcome().is_some())).await;
/// };
/// Worker::new().agent(agent).run(shutdown).await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Worker {
    apps: BTreeMap<String, Agent>,
    max_runs: u32,
    max_attempts: u32,
}

impl Default for Worker {
    fn default() -> Self {
        Self { apps: BTreeMap::new(), max_runs: 1_024, max_attempts: 5 }
    }
}

impl Worker {
    /// Makes a worker that serves no app yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves the sessions of the app that has the agent's name.
    pub fn agent(self, agent: Agent) -> Self {
        self.app(agent.name().to_owned(), agent)
    }

    /// Serves the sessions of the app `name` in the agent's store, with that agent.
    pub fn app(mut self, name: impl Into<String>, agent: Agent) -> Self {
        self.apps.insert(name.into(), agent);
        self
    }

    /// Sets how many of its runs may be in progress at once: at least 1, and 1,024 by default.
    pub fn max_runs(self, runs: u32) -> Self {
        Self { max_runs: runs.max(1), ..self }
    }

    /// Sets how often in a row a turn is taken up without getting further, before it is
    /// [parked](adk_core::Reason::Parked): at least 1, and 5 by default.
    ///
    /// A worker makes last attempts one at a time, with at most a minute between them. So a run
    /// that kills its process does not get the runs beside it parked too.
    pub fn max_attempts(self, attempts: u32) -> Self {
        Self { max_attempts: attempts.max(1), ..self }
    }

    /// Works until `shutdown` is ready. It then [hands over](crate::RunHandle::hand_over) every
    /// detached run that its apps have in this process, and waits for their running tools.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let pool = RunPool::new(self.max_runs, self.max_attempts);
        let apps = join_all(self.apps.iter().map(|(app, agent)| serve(&pool, app, agent)));
        tokio::select! {
            biased;
            () = shutdown => {}
            _ = async { tokio::join!(apps, pool.try_suspects()) } => {}
        }

        let mut runs = pool.handles();
        runs.extend(self.apps.iter().flat_map(|(app, agent)| agent.0.detached.handles(app)));
        runs.iter().for_each(|run| run.hand_over());
        for run in runs {
            run.finished().await;
        }
    }
}

/// Claims one app's sessions, for as long as its store can find any.
async fn serve(pool: &RunPool, app: &str, agent: &Agent) {
    let Some(store) = agent.store() else { return };
    let mut is_failing = false;
    loop {
        let changed = pin!(agent.0.detached.changed.notified());
        let places = pool.places(BATCH).await;
        let wanted = places.len();
        match store.claim_due(app, now_ms(), wanted).await {
            Ok(claimed) => {
                is_failing = false;
                let may_have_more = claimed.len() == wanted;
                for (info, place) in claimed.into_iter().zip(places) {
                    let session = agent.session(&*info.key.id).app(app).user(&*info.key.user);
                    pool.take_up(session, info, place);
                }
                if may_have_more {
                    tokio::task::yield_now().await;
                    continue;
                }
            }
            Err(StoreError::Invalid(why)) => {
                return tracing::warn!("no worker serves the app {app:?}: {why}");
            }
            Err(error) => {
                drop(places);
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!("cannot look for due sessions, and will keep trying: {error}");
                }
            }
        }
        sleep(REST).await;
        let _ = timeout(POLL - REST, changed).await;
    }
}
