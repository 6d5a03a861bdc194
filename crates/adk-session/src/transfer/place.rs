//! Puts one session into a store, in one append, without overwriting anything.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, Scope, SessionStore, State, StoreError,
    store::{Commit, Outline, Query, SessionWriter},
};

use super::{ImportReport, Incoming};

enum Placed {
    /// The session was added, with these notes for a person.
    Added(Vec<String>),
    AlreadyThere,
    NameTaken,
}

/// Fails only if the store does, since no later session would fare better.
pub(super) async fn place(
    store: &dyn SessionStore,
    session: Incoming,
    report: &mut ImportReport,
) -> Result<(), StoreError> {
    let placed = add(store, &session).await;
    let Incoming { key, notes, .. } = session;
    match placed {
        Ok(Placed::Added(more)) => {
            report.notes.extend(notes.into_iter().chain(more).map(|note| format!("{key}: {note}")));
            report.imported.push(key);
        }
        Ok(Placed::AlreadyThere) => report.unchanged.push(key),
        Ok(Placed::NameTaken) => report.failures.push(format!(
            "{key}: the store has a different session of this name; delete that one first, or \
             import into another store"
        )),
        Err(error @ StoreError::Conflict(_)) => report.failures.push(error.to_string()),
        Err(StoreError::Invalid(why)) => report.failures.push(format!("{key}: {why}")),
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn add(store: &dyn SessionStore, session: &Incoming) -> Result<Placed, StoreError> {
    let Incoming { key, events, state, .. } = session;
    let (exists, stored) = match store.read(key, Query::all().limit(events.len().max(1))).await {
        Err(StoreError::NotFound(_)) => (false, Vec::new()),
        stored => (true, stored?),
    };
    if let Some(first) = stored.first() {
        // A session without events gets one here, if it has state to bring along.
        let is_same = stored == *events || (events.is_empty() && first.kind == EventKind::State);
        return Ok(if is_same { Placed::AlreadyThere } else { Placed::NameTaken });
    }
    // What the store would refuse must not leave an empty session behind.
    crate::row::bodies(events)?;
    Event::new(1, EventKind::State).with_state(state.clone()).check()?;
    session.blobs.check(events).await?;

    let writer = store.open(key).await?;
    let placed = write(&*writer, session, exists).await;
    writer.close().await;
    placed
}

async fn write(
    writer: &dyn SessionWriter,
    session: &Incoming,
    existed: bool,
) -> Result<Placed, StoreError> {
    if writer.info().events > 0 {
        return Ok(Placed::NameTaken);
    }
    let Incoming { events, state, keys, .. } = session;
    let (present, mut notes) = (writer.state(), Vec::new());
    let kept = state.iter().filter(|(name, value)| present.get(*name).is_some_and(|v| v != *value));
    let kept: Vec<_> = kept.map(|(name, _)| name).collect();
    if !kept.is_empty() {
        notes.push(format!("the store has other values for {kept:?}, and keeps them"));
    }
    // The keys go first, so that their calls are never there without them.
    if *keys != writer.info().imported_keys && !writer.set_imported_keys(keys).await? {
        notes.push("this store cannot keep the idempotency keys of its calls".into());
    }
    let mut outline = Outline::default();
    outline.apply(events.iter().map(AsRef::as_ref));
    // A dead run that was not detached is due too, but only to be put in doubt.
    if outline.wakes_at_ms().is_some() || outline.goes_on_by_itself() {
        notes.push(
            "a worker on this store will take up its turn; let none do so at its source".into(),
        );
    }
    session.blobs.store(writer).await?;
    let all: Vec<_> = events.iter().cloned().chain(correction(session, present)).collect();
    writer.append(&all, Commit::Synced).await?;
    Ok(if existed && all.is_empty() { Placed::AlreadyThere } else { Placed::Added(notes) })
}

/// Returns the event that takes the state from where the log alone would leave it to where it
/// should be. Other sessions wrote shared keys too, both in the source and in this store, and what
/// this store has is never replaced.
fn correction(session: &Incoming, present: &State) -> Option<Arc<Event>> {
    let mut replayed = present.clone();
    replayed.extend(session.events.iter().flat_map(|event| event.state().clone()));
    let mut wanted = session.state.clone();
    wanted.extend(present.clone());
    wanted.retain(|key, value| Scope::of(key) != Scope::Temp && replayed.get(key) != Some(value));
    let mut event = Event::new(session.events.len() as u64 + 1, EventKind::State);
    event.time_ms = session.events.last().map_or(event.time_ms, |last| last.time_ms);
    (!wanted.is_empty()).then(|| Arc::new(event.with_state(wanted)))
}
