//! Deletes old sessions, and spares those in which something is still open.

use adk_core::{
    SessionKey, SessionStore, StoreError,
    store::{PageRequest, SessionFilter, SessionInfo},
    summary::{Standing, Summary},
};

/// How many sessions are looked at, and deleted, at a time. Other writers wait for no more.
const BATCH: usize = 200;

/// Deletes the sessions that have not changed since a time, except those that have an effect in
/// doubt, a pause, or anything else that is still to happen.
#[derive(Clone, Debug)]
#[must_use]
pub struct Prune {
    filter: SessionFilter,
    before_ms: u64,
    is_dry: bool,
}

/// What [`Prune`] did with one old session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pruned {
    /// It was deleted or, in a dry run, would be.
    Deleted,
    /// It was kept, for this reason. The words are for a person, and may change.
    Kept(&'static str),
}

impl Prune {
    /// Selects what the filter lets through and last changed at or before `before_ms`, in
    /// milliseconds since the Unix epoch.
    pub fn new(filter: SessionFilter, before_ms: u64) -> Self {
        Self { filter, before_ms, is_dry: false }
    }

    /// Says whether only to report, and delete nothing.
    pub fn dry_run(self, is_dry: bool) -> Self {
        Self { is_dry, ..self }
    }

    /// Goes through the old sessions, and reports on each. The store may be in use meanwhile.
    pub async fn run(
        self,
        store: &dyn SessionStore,
        mut report: impl FnMut(&SessionKey, Pruned),
    ) -> Result<(), StoreError> {
        let mut request = PageRequest::new(self.filter, BATCH);
        request.after = Some((self.before_ms, SessionKey::new("", "", "")));
        loop {
            let sessions = store.page(&request).await?.sessions;
            let Some(last) = sessions.last() else { return Ok(()) };
            request.after = Some((last.updated_ms, last.key.clone()));

            let mut closed = Vec::new();
            for info in sessions {
                match reason_to_keep(store, &info).await {
                    Ok(Some(reason)) => report(&info.key, Pruned::Kept(reason)),
                    Ok(None) => closed.push(info),
                    Err(StoreError::NotFound(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            let deleted =
                if self.is_dry { Vec::new() } else { store.delete_unchanged(&closed).await? };
            for SessionInfo { key, .. } in &closed {
                let is_gone = self.is_dry || deleted.contains(key);
                report(key, if is_gone { Pruned::Deleted } else { Pruned::Kept("it is in use") });
            }
        }
    }
}

async fn reason_to_keep(
    store: &dyn SessionStore,
    info: &SessionInfo,
) -> Result<Option<&'static str>, StoreError> {
    let summary = Summary::read(store, &info.key).await?;
    Ok(match summary.standing() {
        _ if !summary.in_doubt().is_empty() => Some("an effect is in doubt"),
        _ if summary.has_waiting_call() => Some("a call waits"),
        Some(Standing::Parked) => Some("its turn is parked"),
        Some(Standing::Unreadable) => Some("this version cannot read it"),
        _ if info.outline.due_ms().is_some() => Some("a worker is to go on with it"),
        _ if !store.queued(&info.key).await?.is_empty() => Some("a message is queued"),
        _ => None,
    })
}
