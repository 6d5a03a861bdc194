//! The detached runs of this process, and what they show to whoever follows them.

use std::{collections::HashMap, sync::Mutex};

use adk_core::{SessionKey, store::SessionInfo};
use adk_internal::lock;
use tokio::sync::{Notify, watch};

use super::{Outbox, RunEvent};
use crate::control::RunHandle;

/// What a run has reported that is not in the store. A run never waits for those who read it.
#[derive(Default)]
pub(crate) struct Feed {
    /// The position of the latest event that the run has stored.
    pub(crate) position: u64,
    pub(crate) is_over: bool,
    /// The reports that no stored event has replaced yet, each with its number.
    provisional: Vec<(u64, RunEvent)>,
    reported: u64,
}

impl Feed {
    pub(super) fn add(&mut self, event: &RunEvent) {
        let RunEvent::Event(stored) = event else {
            self.reported += 1;
            return self.provisional.push((self.reported, event.clone()));
        };
        self.position = self.position.max(stored.seq);
        self.provisional.retain(|(_, event)| match event {
            RunEvent::Delta { branch, .. } | RunEvent::Retracted { branch } => {
                *branch != stored.branch
            }
            _ => false,
        });
    }

    /// Returns the reports after number `seen`, and moves that past them.
    pub(crate) fn take(&self, seen: &mut u64) -> impl Iterator<Item = RunEvent> {
        let first = self.provisional.partition_point(|(number, _)| number <= seen);
        *seen = self.reported;
        self.provisional[first..].iter().map(|(_, event)| event.clone())
    }
}

/// The detached runs of one agent that hold their sessions.
#[derive(Default)]
pub(crate) struct DetachedRuns {
    runs: Mutex<HashMap<SessionKey, Entry>>,
    /// Tells a worker in this process that a session may have become due.
    pub(crate) changed: Notify,
}

struct Entry {
    uid: String,
    handle: RunHandle,
    feed: watch::Sender<Feed>,
}

/// Keeps a run among the [`DetachedRuns`].
pub(crate) struct Registration<'a> {
    all: &'a DetachedRuns,
    key: SessionKey,
    feed: watch::Sender<Feed>,
}

impl DetachedRuns {
    pub(crate) fn register(
        &self,
        session: &SessionInfo,
        handle: &RunHandle,
        outbox: &Outbox,
    ) -> Registration<'_> {
        let feed = watch::Sender::new(Feed { position: session.events, ..Feed::default() });
        outbox.copy_to(feed.clone());
        let entry = Entry { uid: session.uid.clone(), handle: handle.clone(), feed: feed.clone() };
        lock(&self.runs).insert(session.key.clone(), entry);
        Registration { all: self, key: session.key.clone(), feed }
    }

    pub(crate) fn handle(&self, key: &SessionKey) -> Option<RunHandle> {
        lock(&self.runs).get(key).map(|run| run.handle.clone())
    }

    pub(crate) fn handles(&self, app: &str) -> Vec<RunHandle> {
        let runs = lock(&self.runs);
        runs.iter().filter(|(key, _)| key.app == app).map(|(_, run)| run.handle.clone()).collect()
    }

    pub(crate) fn feed(&self, key: &SessionKey, uid: &str) -> Option<watch::Receiver<Feed>> {
        lock(&self.runs).get(key).filter(|run| run.uid == uid).map(|run| run.feed.subscribe())
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut runs = lock(&self.all.runs);
        // The session's next run may have registered already.
        if runs.get(&self.key).is_some_and(|run| run.feed.same_channel(&self.feed)) {
            runs.remove(&self.key);
        }
        self.feed.send_modify(|feed| feed.is_over = true);
        self.all.changed.notify_waiters();
    }
}
