//! The runs in progress on this server: their limit, their handles and the drain.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use adk_core::{Event, SessionKey};
use adk_internal::lock;
use adk_runner::{Run, RunError, RunEvent, RunHandle, Session};
use axum::http::StatusCode;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::watch;

use crate::{
    places::{Place, Places},
    refusal::Refusal,
};

pub(crate) struct Runs {
    pub(crate) places: Places,
    table: Mutex<Table>,
    closed: watch::Sender<bool>,
}

#[derive(Default)]
struct Table {
    next: u64,
    runs: HashMap<u64, Entry>,
}

struct Entry {
    handle: RunHandle,
    is_detached: bool,
    /// The key of its session, once a run with a client is known to hold that.
    holds: Option<SessionKey>,
}

/// A run that holds its session. Dropping it cancels inference, and lets a tool finish.
pub(crate) struct Begun {
    /// The first event that the run reported.
    first: Arc<Event>,
    run: Run,
    place: Arc<Place>,
}

impl Runs {
    pub(crate) fn new(places: Places) -> Self {
        Self { places, table: Mutex::default(), closed: watch::Sender::new(false) }
    }

    /// Starts a run and waits for its first event, so that a refusal can still be a status.
    ///
    /// The place is held until the run has ended and its client has read it, or gone.
    pub(crate) async fn begin(
        self: &Arc<Self>,
        place: Place,
        key: &SessionKey,
        mut run: Run,
    ) -> Result<Begun, Refusal> {
        let (id, place) = self.enter(place, key, &run, false)?;
        let first = loop {
            if let RunEvent::Event(event) = run.next().await.ok_or(RunError::Aborted)?? {
                break event;
            }
        };
        if let Some(entry) = lock(&self.table).runs.get_mut(&id) {
            entry.holds = Some(key.clone());
        }
        Ok(Begun { first, run, place })
    }

    /// Starts a run that needs no client, and returns the position after which its events come.
    pub(crate) async fn detach(
        self: &Arc<Self>,
        place: Place,
        key: &SessionKey,
        run: Run,
    ) -> Result<u64, Refusal> {
        self.enter(place, key, &run, true)?;
        let (handle, begun) = (run.handle(), run.detach().await);
        // The drain may have begun just before the run was marked as detached.
        if *self.closed.borrow() {
            handle.hand_over();
        }
        Ok(begun?)
    }

    /// Lists a run, and holds its place, until it has ended.
    fn enter(
        self: &Arc<Self>,
        place: Place,
        key: &SessionKey,
        run: &Run,
        is_detached: bool,
    ) -> Result<(u64, Arc<Place>), Refusal> {
        let (place, handle) = (Arc::new(place.occupy(&key.user)?), run.handle());
        // The flag is read under the lock, so the drain can't miss a run.
        let table = &mut *lock(&self.table);
        if *self.closed.borrow() {
            let why = "this server is shutting down; try again, or use another replica";
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why));
        }
        table.next += 1;
        table.runs.insert(table.next, Entry { handle: handle.clone(), is_detached, holds: None });
        let (id, runs, held) = (table.next, self.clone(), place.clone());
        tokio::spawn(async move {
            handle.finished().await;
            lock(&runs.table).runs.remove(&id);
            drop(held);
        });
        Ok((id, place))
    }

    /// Returns the run that holds a session, if it is on this server.
    pub(crate) fn holder(&self, session: &Session) -> Option<RunHandle> {
        session.detached_run().or_else(|| {
            let table = lock(&self.table);
            let holders =
                table.runs.iter().filter(|(_, run)| run.holds.as_ref() == Some(session.key()));
            holders.max_by_key(|(id, _)| **id).map(|(_, run)| run.handle.clone())
        })
    }

    /// Refuses new runs from now on, and hands the detached ones over.
    pub(crate) fn close(&self) {
        self.closed.send_replace(true);
        self.handles().iter().for_each(RunHandle::hand_over);
    }

    pub(crate) async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }

    pub(crate) fn cancel_attached(&self) {
        let table = lock(&self.table);
        table.runs.values().filter(|run| !run.is_detached).for_each(|run| run.handle.cancel());
    }

    pub(crate) async fn ended(&self) {
        for handle in self.handles() {
            handle.finished().await;
        }
    }

    fn handles(&self) -> Vec<RunHandle> {
        lock(&self.table).runs.values().map(|run| run.handle.clone()).collect()
    }
}

impl Begun {
    /// Tells whether the run began a turn, rather than took one up.
    pub(crate) fn begins_turn(&self) -> bool {
        self.first.begins_turn()
    }

    /// Returns the position of the run's first event.
    pub(crate) fn position(&self) -> u64 {
        self.first.seq
    }

    /// Returns the events of `earlier`, and then the run's own.
    pub(crate) fn after(
        self,
        earlier: Vec<Arc<Event>>,
    ) -> impl Stream<Item = Result<RunEvent, RunError>> + Send + use<> {
        let Self { first, run, place } = self;
        let known = earlier.into_iter().chain([first]).map(|event| Ok(RunEvent::Event(event)));
        stream::iter(known).chain(run).inspect(move |_| {
            let _held = &place;
        })
    }
}
