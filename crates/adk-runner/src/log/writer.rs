//! The writer's end of a session: the only place where a run appends.

use std::sync::{Arc, Mutex};

use adk_core::{
    Event, EventKind, Plugin, SessionKey, SessionStore, State, StoreError,
    store::{Commit, Outline, SessionWriter},
};
use adk_internal::lock;

use super::{Call, Folding, Outbox, RunEvent, View, ViewCache, files::LogFiles};
use crate::text::is_storable;

/// An open session. Events are pushed, which changes the view at once, and later committed in a
/// batch. Nothing outside the process may depend on an event until it is committed.
pub(crate) struct Log {
    pub(crate) store: Arc<dyn SessionStore>,
    pub(crate) writer: Box<dyn SessionWriter>,
    pub(crate) files: LogFiles,
    /// The names of the agents, the first one first, unless that is alone.
    pub(crate) team: Vec<String>,
    /// The changes of state that go with the next event.
    pub(crate) staged: Arc<Mutex<State>>,
    outbox: Arc<Outbox>,
    contents: Mutex<Contents>,
    /// Orders the commits. After one has failed the view is ahead of the store, so all others fail.
    failure: tokio::sync::Mutex<Option<StoreError>>,
}

struct Contents {
    view: View,
    outline: Outline,
    state: Arc<State>,
    uncommitted: Vec<Arc<Event>>,
    /// Plugins and the branch whose events they see. The session's own plugins see all of them.
    watchers: Vec<(Option<String>, Arc<dyn Plugin>)>,
}

impl Log {
    pub(crate) async fn open(
        store: Arc<dyn SessionStore>,
        key: &SessionKey,
        cache: &ViewCache,
        folding: Folding,
        outbox: Arc<Outbox>,
    ) -> Result<Self, StoreError> {
        let writer = store.open(key).await?;
        let info = writer.info();
        let mut view = match cache.take(info) {
            Some(view) => view,
            None if info.events == 0 => View::new(folding),
            None => View::load(&*store, key, folding).await?,
        };
        if view.seq < info.events {
            view.catch_up(&*store, key).await?;
            view.seq = info.events;
        }
        let state = Arc::new(writer.state().clone());
        let outline = info.outline.clone();
        let contents =
            Contents { view, outline, state, uncommitted: Vec::new(), watchers: Vec::new() };
        Ok(Self {
            store,
            writer,
            files: LogFiles::default(),
            team: Vec::new(),
            staged: Arc::default(),
            outbox,
            contents: Mutex::new(contents),
            failure: Default::default(),
        })
    }

    /// Frees the session. The view is kept for the next run if it matches the store.
    pub(crate) async fn close(self, cache: &ViewCache) {
        if let Ok(contents) = self.contents.into_inner()
            && contents.uncommitted.is_empty()
            && self.failure.into_inner().is_none()
        {
            cache.put(self.writer.info(), contents.view);
        }
        self.writer.close().await;
    }

    pub(crate) fn key(&self) -> &SessionKey {
        &self.writer.info().key
    }

    pub(crate) fn view<T>(&self, read: impl FnOnce(&View) -> T) -> T {
        read(&lock(&self.contents).view)
    }

    /// Returns what the store will know of the session once all that is pushed is committed.
    pub(crate) fn outline(&self) -> Outline {
        lock(&self.contents).outline.clone()
    }

    /// Returns what the ledger knows of a call.
    pub(crate) fn call(&self, id: &str) -> Option<Call> {
        self.view(|view| view.ledger.get(id).cloned())
    }

    pub(crate) fn is_closed(&self, id: &str) -> bool {
        self.view(|view| view.ledger.get(id).is_some_and(|call| !call.is_open()))
    }

    pub(crate) fn state(&self) -> Arc<State> {
        let mut state = lock(&self.contents).state.clone();
        let staged = lock(&self.staged);
        if !staged.is_empty() {
            Arc::make_mut(&mut state).extend(staged.clone());
        }
        state
    }

    pub(crate) fn watch(&self, branch: Option<&str>, plugins: &[Arc<dyn Plugin>]) {
        let watchers = plugins.iter().map(|plugin| (branch.map(Into::into), plugin.clone()));
        lock(&self.contents).watchers.extend(watchers);
    }

    pub(crate) fn unwatch(&self, branch: &str) {
        lock(&self.contents).watchers.retain(|(watched, _)| watched.as_deref() != Some(branch));
    }

    pub(crate) fn emit(&self, event: RunEvent) {
        self.outbox.send(event);
    }

    pub(crate) fn push(&self, branch: Option<&str>, kind: EventKind) -> Arc<Event> {
        self.push_with(branch, kind, State::new())
    }

    pub(crate) fn push_with(
        &self,
        branch: Option<&str>,
        kind: EventKind,
        set: State,
    ) -> Arc<Event> {
        let mut contents = lock(&self.contents);
        // Nobody would see a change that went with a tool's private record.
        let set = if matches!(kind, EventKind::Record(_)) { set } else { self.with_staged(set) };
        if !set.is_empty() {
            Arc::make_mut(&mut contents.state).extend(set.clone());
        }
        let mut event = Event::new(contents.view.seq + 1, kind).with_state(set);
        event.branch = branch.map(Into::into);
        event.agent = contents.view.agent_of(&event, &self.team);
        contents.view.apply(&event);
        contents.outline.apply([&event]);
        let event = Arc::new(event);
        contents.uncommitted.push(event.clone());
        event
    }

    fn with_staged(&self, set: State) -> State {
        let mut all = std::mem::take(&mut *lock(&self.staged));
        all.retain(|key, value| {
            let fits = is_storable(value);
            if !fits {
                tracing::warn!("the state's {key:?} was not set: it is too large or too deep");
            }
            fits
        });
        all.extend(set);
        all
    }

    /// Stores the changes of state that no event has taken along.
    pub(crate) async fn commit_staged(&self) -> Result<(), StoreError> {
        if lock(&self.staged).is_empty() {
            return Ok(());
        }
        self.commit_with(Commit::Written, || drop(self.push(None, EventKind::State))).await
    }

    /// Pushes an event of another session, which must be at the next position.
    pub(crate) fn push_copy(&self, event: Arc<Event>) {
        let mut contents = lock(&self.contents);
        contents.view.apply(&event);
        contents.uncommitted.push(event);
    }

    /// Stores the event that `push` makes, so that it survives what `commit` says.
    ///
    /// The push waits for the commits before it. Otherwise one of those could take the event along
    /// at a weaker level than it needs.
    pub(crate) async fn commit_with<T>(
        &self,
        commit: Commit,
        push: impl FnOnce() -> T,
    ) -> Result<T, StoreError> {
        let mut failure = self.failure.lock().await;
        if let Some(error) = &*failure {
            return Err(error.clone());
        }
        let pushed = push();
        let events = std::mem::take(&mut lock(&self.contents).uncommitted);
        if !events.is_empty() {
            let stored = self.writer.append(&events, commit).await;
            stored.inspect_err(|error| *failure = Some(error.clone()))?;
            self.announce(events);
        }
        Ok(pushed)
    }

    /// Stores what has been pushed, so that it survives the death of the process.
    pub(crate) async fn commit(&self) -> Result<(), StoreError> {
        self.commit_with(Commit::Written, || ()).await
    }

    fn announce(&self, events: Vec<Arc<Event>>) {
        let watchers = lock(&self.contents).watchers.clone();
        for event in events.into_iter().filter(|event| !event.is_private()) {
            for (branch, plugin) in &watchers {
                if branch.is_none() || *branch == event.branch {
                    plugin.on_event(self.key(), &event);
                }
            }
            self.emit(RunEvent::Event(event));
        }
    }
}
