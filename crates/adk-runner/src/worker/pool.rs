//! The runs of one worker: their limit, their handles, and the order of those that may be deadly.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{Event, EventKind, SessionKey, event::Input, store::SessionInfo};
use adk_internal::lock;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot},
    time::timeout,
};

use crate::{
    control::{Phase, RunHandle},
    session::Session,
};

/// How long a suspect has to get further, before the next starts beside it.
const SUSPECT_ALONE: Duration = Duration::from_secs(60);

pub(super) struct RunPool {
    free: Arc<Semaphore>,
    max_attempts: u32,
    runs: Mutex<Vec<RunHandle>>,
    /// The sessions that are about to have their last attempt. A run that kills its process kills
    /// all beside it, so these go one at a time, and only the guilty one is parked.
    suspects: Mutex<BTreeMap<SessionKey, (Session, SessionInfo)>>,
    new_suspect: Notify,
}

impl RunPool {
    pub(super) fn new(max_runs: u32, max_attempts: u32) -> Self {
        let free = Arc::new(Semaphore::new(Semaphore::MAX_PERMITS.min(max_runs as usize)));
        let (runs, suspects, new_suspect) = Default::default();
        Self { free, max_attempts, runs, suspects, new_suspect }
    }

    /// Waits for a free place, and takes as many more as there are, up to `most` in all.
    pub(super) async fn places(&self, most: usize) -> Vec<OwnedSemaphorePermit> {
        let first = self.free.clone().acquire_owned().await.ok();
        let more = std::iter::from_fn(|| self.free.clone().try_acquire_owned().ok());
        first.into_iter().chain(more).take(most).collect()
    }

    pub(super) fn take_up(&self, session: Session, info: SessionInfo, place: OwnedSemaphorePermit) {
        let attempts = info.outline.attempts();
        if attempts > 0 && attempts + 1 == self.max_attempts {
            lock(&self.suspects).insert(info.key.clone(), (session, info));
            self.new_suspect.notify_one();
        } else {
            self.start(session, info, place);
        }
    }

    /// Starts each suspect when the one before has got further. This never returns.
    pub(super) async fn try_suspects(&self) {
        loop {
            let Some((_, (session, info))) = lock(&self.suspects).pop_first() else {
                self.new_suspect.notified().await;
                continue;
            };
            if let Some(place) = self.places(1).await.pop() {
                let _ = timeout(SUSPECT_ALONE, self.start(session, info, place)).await;
            }
        }
    }

    /// Starts a run. What is returned is ready when the run has got further, or has ended.
    fn start(
        &self,
        session: Session,
        info: SessionInfo,
        place: OwnedSemaphorePermit,
    ) -> oneshot::Receiver<()> {
        let run = session.run_due(self.max_attempts);
        let mut runs = lock(&self.runs);
        runs.retain(|run| run.phase() != Phase::Finished);
        runs.push(run.handle());

        let (got_further, news) = oneshot::channel();
        let mut got_further = Some(got_further);
        tokio::spawn(async move {
            let _held = place;
            match session.has_work(&info).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => return tracing::warn!("cannot take up {}: {error}", info.key),
            }
            let see = |event: &Event| match &event.kind {
                EventKind::Reply(_) | EventKind::Receipt(_) => drop(got_further.take()),
                EventKind::Input(Input { key: Some(key), .. }) if event.branch.is_none() => {
                    let (session, key) = (session.clone(), key.clone());
                    // If this fails, the next worker sees that the message has begun its turn.
                    tokio::spawn(async move { session.forget_queued(&key).await });
                }
                _ => {}
            };
            run.read_unattended(see).await;
        });
        news
    }

    pub(super) fn handles(&self) -> Vec<RunHandle> {
        lock(&self.runs).clone()
    }
}
