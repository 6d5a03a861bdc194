//! Brings a view up to date while reading as little of the log as possible.

use std::sync::Arc;

use adk_core::{EventKind, SessionKey, SessionStore, StoreError, event::Topic, store::Query};

use super::{Folding, View};

/// Events are read in pages, so that a long log is never in memory twice.
const PAGE: usize = 512;

impl View {
    /// Makes the view of a session without events.
    pub(crate) fn new(folding: Folding) -> Self {
        Self { folding, ..Self::default() }
    }

    /// Reads the window and the turns that are kept, and from before those only what still holds.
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
            let start = first_needed_input(store, key, window.anchor).await?;
            let doubts = store.read(key, Query::topic(Topic::doubts())).await?;
            let allowances = store.read(key, Query::topic(Topic::allowances())).await?;
            for event in doubts.iter().chain(&allowances).filter(|event| event.seq < start) {
                match &event.kind {
                    EventKind::Receipt(receipt) => {
                        view.keep_if_unsettled(&Arc::new(receipt.clone()))
                    }
                    EventKind::Carried(receipt) => view.carry(event.seq, receipt),
                    EventKind::Settled(settlement) => drop(view.resolve(settlement)),
                    EventKind::Allowed(allowance) => view.allowances.apply(event.seq, allowance),
                    _ => {}
                }
            }
            view.seq = start - 1;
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

/// Goes back from the input at `seq` to one at which no earlier turn was kept.
async fn first_needed_input(
    store: &dyn SessionStore,
    key: &SessionKey,
    mut seq: u64,
) -> Result<u64, StoreError> {
    loop {
        let events = store.read(key, Query::public().after(seq - 1).limit(1)).await?;
        let Some(EventKind::Input(input)) = events.first().map(|event| &event.kind) else {
            return Ok(seq);
        };
        match input.kept.iter().chain(&input.takes_up).min() {
            Some(&earlier) if (1..seq).contains(&earlier) => seq = earlier,
            _ => return Ok(seq),
        }
    }
}
