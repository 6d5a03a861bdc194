//! Makes a new session from the first turns of another. The conversation goes back, but what its
//! calls did to the world cannot, so the ledger is carried over whole.

use std::{collections::BTreeMap, sync::Arc};

use adk_core::{
    Event, EventKind, Scope, SessionKey, SessionStore, StoreError,
    event::{Allowance, Coverage, Forked},
    file::copy_blobs,
    store::{Commit, Query, SessionInfo},
};

use super::{Session, begin::abandon, kept::take_up, undone::UndoneTurns};
use crate::log::{Branch, Call, Folding, Log, View, ViewCache, first_attempt_of};

const PAGE: usize = 512;

impl Session {
    /// Makes the session `id` from the first `turns` of this one, or from all of them, and returns
    /// its handle. See [`fork`].
    pub async fn fork(
        &self,
        id: impl Into<String>,
        turns: Option<u64>,
    ) -> Result<Self, StoreError> {
        let no_store =
            || StoreError::Invalid("only an agent with a store can fork a session".into());
        let mut forked = self.clone();
        forked.key.id = id.into();
        let store = self.agent.store.clone().ok_or_else(no_store)?;
        fork(store, &self.key, &forked.key.id, turns).await?;
        Ok(forked)
    }
}

/// Makes the session `id`, of the same app and user, from the first `turns` of the session `from`,
/// or from all of them. `from` is not changed, and must have no run in progress.
///
/// The transcript, the session's state, its files and its tools' journals are as they were after
/// those turns. `user:` and `app:` state stay as they are now, a call that waited is closed, and
/// standing approvals are withdrawn. The model is told which calls of later turns took effect or may
/// have, and making one of those again waits for a person.
pub async fn fork(
    store: Arc<dyn SessionStore>,
    from: &SessionKey,
    id: &str,
    turns: Option<u64>,
) -> Result<Forked, StoreError> {
    let to = SessionKey::new(&*from.app, &*from.user, id);
    to.check()?;
    // Opening a session that does not exist would make it.
    store.read(from, Query::all().limit(0)).await?;
    let existed = match store.read(&to, Query::all().limit(1)).await {
        Ok(events) if events.is_empty() && to != *from => true,
        Ok(_) => return Err(taken(&to)),
        Err(StoreError::NotFound(_)) => false,
        Err(error) => return Err(error),
    };
    let source = store.open(from).await?;
    let forked = copy(&store, source.info(), &to, turns, existed).await;
    source.close().await;
    forked
}

async fn copy(
    store: &Arc<dyn SessionStore>,
    source: &SessionInfo,
    to: &SessionKey,
    turns: Option<u64>,
    existed: bool,
) -> Result<Forked, StoreError> {
    let (kept, undone, all) = divide(&**store, &source.key, turns.unwrap_or(u64::MAX)).await?;
    let turns = turns.unwrap_or(all);
    let Some(undone_turns) = all.checked_sub(turns) else {
        let why = format!("{} has no turn {turns}; its turns go up to {all}", source.key);
        return Err(StoreError::Invalid(why));
    };
    let forked = Forked::new(&*source.key.id, turns, undone_turns);

    let (views, folding) = (ViewCache::default(), Folding { windowed: true, ..Folding::default() });
    let log = Log::open(store.clone(), to, &views, folding, Arc::default()).await?;
    if log.writer.info().events > 0 {
        log.close(&views).await;
        return Err(taken(to));
    }
    let written = write(&log, source, kept, undone, forked.clone()).await;
    log.close(&views).await;
    if written.is_err() && !existed {
        // If this fails too, what is left is an empty session, into which a later fork can go.
        let _ = store.delete(to).await;
    }
    written.map(|()| forked)
}

/// Returns the events of the first `turns`, what the later ones did, and the number of all turns.
async fn divide(
    store: &dyn SessionStore,
    key: &SessionKey,
    turns: u64,
) -> Result<(Vec<Arc<Event>>, UndoneTurns, u64), StoreError> {
    let (mut kept, mut undone, mut turn) = (Vec::new(), UndoneTurns::default(), 0);
    let mut after = 0;
    loop {
        let page = store.read(key, Query::all().after(after).limit(PAGE)).await?;
        let Some(last) = page.last() else { return Ok((kept, undone, turn)) };
        after = last.seq;
        for event in page {
            turn += u64::from(event.begins_turn());
            if turn <= turns {
                kept.push(without_shared_state(event));
            } else {
                undone.apply(&event.kind);
            }
        }
    }
}

/// Writing `user:` or `app:` state again would undo what other sessions have written since.
fn without_shared_state(event: Arc<Event>) -> Arc<Event> {
    let mut state = event.state().clone();
    state.retain(|key, _| Scope::of(key) == Scope::Session);
    if state.len() == event.state().len() {
        return event;
    }
    Arc::new(Event::clone(&event).with_state(state))
}

/// One append stores it all, so there is never a fork that has the transcript without the ledger.
async fn write(
    log: &Log,
    source: &SessionInfo,
    kept: Vec<Arc<Event>>,
    undone: UndoneTurns,
    forked: Forked,
) -> Result<(), StoreError> {
    copy_blobs(&*log.store, &source.key, &kept, &*log.writer).await?;
    for event in kept {
        log.push_copy(event);
    }
    close_waits(log);
    log.push(None, EventKind::Forked(forked));
    for kind in undone.into_events() {
        log.push(None, kind);
    }
    let (keys, has_doubts) = log.view(|view| (live_keys(view, source), !view.doubts.is_empty()));
    if !log.writer.set_imported_keys(&keys).await? && has_doubts {
        return Err(StoreError::Invalid(format!(
            "{} has calls in doubt, and this store cannot keep their idempotency keys in a fork; \
             settle them first",
            source.key
        )));
    }
    log.commit_with(Commit::Synced, || ()).await
}

/// What was put to a person, or allowed by one, belongs to the session in which that happened.
fn close_waits(log: &Log) {
    let abandon = || abandon(Branch { log, id: None }, "the session was forked");
    abandon();
    while let Some(seq) = log.view(|view| view.kept.first().map(|kept| kept.seq)) {
        take_up(log, seq, false);
        abandon();
    }
    for tool in log.view(|view| view.allowances.tools().cloned().collect::<Vec<_>>()) {
        log.push(None, EventKind::Allowed(Allowance::new(tool, Coverage::Nothing)));
    }
}

/// A call that may yet be retried or read back keeps the key under which it was first sent.
fn live_keys(view: &View, source: &SessionInfo) -> BTreeMap<String, String> {
    let unsettled = view.doubts.iter().chain(&view.partials).map(|it| first_attempt_of(it));
    let latest = view.ledger.under(None).filter(|call| call.can_have_acted());
    let calls = unsettled.chain(latest.map(Call::first_attempt));
    calls.map(|call| (call.clone(), source.idempotency_key(call))).collect()
}

fn taken(key: &SessionKey) -> StoreError {
    StoreError::Invalid(format!("{key} already exists; choose another id for the fork"))
}
