//! Brings a view up to date while reading as little of the log as possible.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use adk_core::{
    EventKind, SessionKey, SessionStore, StoreError, event::Topic, internal::lock, store::Query,
};

use super::{Folding, View};

/// Events are read in pages, so that a long log is never in memory twice.
const PAGE: usize = 512;

/// The sessions whose views an agent keeps between runs.
const CACHED_SESSIONS: usize = 64;

impl View {
    /// Makes the view of a session without events.
    pub(crate) fn new(folding: Folding) -> Self {
        Self { folding, ..Self::default() }
    }

    /// Reads the window, and from before it only what is still in doubt.
    pub(crate) async fn load(
        store: &dyn SessionStore,
        key: &SessionKey,
        folding: Folding,
    ) -> Result<Self, StoreError> {
        let mut view = Self::new(folding);
        let moves =
            Query::topic(Topic::window()).newest_first().limit(usize::from(folding.windowed));
        if let Some(EventKind::Window(window)) =
            store.read(key, moves).await?.first().map(|event| &event.kind)
            && window.anchor > 0
        {
            let doubts = store.read(key, Query::topic(Topic::doubts())).await?;
            for event in doubts.iter().take_while(|event| event.seq < window.anchor) {
                match &event.kind {
                    EventKind::Receipt(receipt) => {
                        view.keep_if_unsettled(&Arc::new(receipt.clone()))
                    }
                    EventKind::Carried(receipt) => view.carry(event.seq, receipt),
                    EventKind::Settled(settlement) => drop(view.resolve(settlement)),
                    _ => {}
                }
            }
            view.seq = window.anchor - 1;
            view.main.transcript.start_at(window);
        }
        view.catch_up(store, key).await?;
        Ok(view)
    }

    pub(crate) async fn catch_up(
        &mut self,
        store: &dyn SessionStore,
        key: &SessionKey,
    ) -> Result<(), StoreError> {
        loop {
            let page = store.read(key, Query::public().after(self.seq).limit(PAGE)).await?;
            page.iter().for_each(|event| self.apply(event));
            if page.len() < PAGE {
                return Ok(());
            }
        }
    }
}

/// The views of recent sessions, by the session's uid. A view keeps its messages' wire encodings,
/// so the next turn neither reads nor encodes them again.
#[derive(Default)]
pub(crate) struct ViewCache(Mutex<VecDeque<(String, View)>>);

impl ViewCache {
    pub(crate) fn take(&self, uid: &str) -> Option<View> {
        let mut views = lock(&self.0);
        let index = views.iter().position(|(cached, _)| cached == uid)?;
        views.remove(index).map(|(_, view)| view)
    }

    pub(crate) fn put(&self, uid: String, view: View) {
        let mut views = lock(&self.0);
        views.push_front((uid, view));
        views.truncate(CACHED_SESSIONS);
    }
}
