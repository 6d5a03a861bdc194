//! Sessions that last as long as the process.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use adk_internal::lock;
use async_trait::async_trait;
use tokio::sync::mpsc;

use super::{
    Commit, Hit, Query, Queued, Search, Select, SessionFilter, SessionInfo, SessionKey,
    SessionStore, SessionWriter, Signal, StoreError,
};
use crate::{
    Event, EventKind, Scope, State,
    event::Topic,
    file::Bytes,
    index::{self, MemoryIndex},
};

/// How long a session that was given to a worker is hidden from the others.
const CLAIM_MS: u64 = 5_000;

/// A [`SessionStore`] in memory. Clones share the sessions.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Debug, Default)]
struct Tables {
    sessions: HashMap<SessionKey, Session>,
    users: HashMap<(String, String), State>,
    apps: HashMap<String, State>,
    index: MemoryIndex,
    /// The sessions that are or will be due, by [`Session::due`].
    due: BTreeSet<(u64, SessionKey)>,
}

#[derive(Debug)]
struct Session {
    info: SessionInfo,
    events: Vec<Arc<Event>>,
    topics: HashMap<Topic, Vec<Arc<Event>>>,
    first_unreadable: Option<Arc<Event>>,
    state: State,
    checkpoints: HashMap<String, Vec<u8>>,
    chunks: HashMap<(String, u32), Bytes>,
    /// The way to the writer, while there is one.
    inbox: Option<mpsc::Sender<Signal>>,
    queue: Vec<Queued>,
    claimed_until_ms: u64,
}

impl Session {
    fn due(&self) -> Option<(u64, SessionKey)> {
        let SessionInfo { key, outline, .. } = &self.info;
        let has_next = !self.queue.is_empty() && !outline.holds_queue();
        let due_ms = if has_next { Some(0) } else { outline.due_ms() };
        Some((due_ms?, key.clone()))
    }

    /// Makes a change that may move the session among those that are due.
    fn change(&mut self, due: &mut BTreeSet<(u64, SessionKey)>, change: impl FnOnce(&mut Self)) {
        if let Some(before) = self.due() {
            due.remove(&before);
        }
        change(self);
        due.extend(self.due());
    }
}

impl MemoryStore {
    /// Makes an empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Tables {
    fn session(&mut self, key: &SessionKey) -> Result<&mut Session, StoreError> {
        self.sessions.get_mut(key).ok_or_else(|| StoreError::NotFound(key.clone()))
    }

    fn remove(&mut self, key: &SessionKey) {
        if let Some(due) = self.sessions.remove(key).and_then(|session| session.due()) {
            self.due.remove(&due);
        }
        self.index.remove(key);
    }

    fn state(&self, key: &SessionKey) -> State {
        let scopes = [
            self.apps.get(&key.app),
            self.users.get(&(key.app.clone(), key.user.clone())),
            self.sessions.get(key).map(|session| &session.state),
        ];
        scopes.into_iter().flatten().flat_map(State::clone).collect()
    }
}

#[async_trait]
impl SessionStore for MemoryStore {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        key.check()?;
        let mut tables = lock(&self.0);
        let session = tables.sessions.entry(key.clone()).or_insert_with(|| Session {
            info: SessionInfo::new(key.clone()),
            events: Vec::new(),
            topics: HashMap::new(),
            first_unreadable: None,
            state: State::new(),
            checkpoints: HashMap::new(),
            chunks: HashMap::new(),
            inbox: None,
            queue: Vec::new(),
            claimed_until_ms: 0,
        });
        if session.inbox.is_some() {
            return Err(StoreError::Conflict(key.clone()));
        }
        if let Some(event) = &session.first_unreadable {
            event.check_readable(key)?;
        }
        let (sender, inbox) = mpsc::channel(Signal::INBOX_LIMIT);
        session.inbox = Some(sender);
        let info = session.info.clone();
        let state = tables.state(key);
        Ok(Box::new(Writer { store: self.clone(), info, state, inbox: inbox.into() }))
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        let mut tables = lock(&self.0);
        let session = tables.session(key)?;
        let events = match &query.select {
            Select::Topic(topic) => session.topics.get(topic).map_or(&[][..], Vec::as_slice),
            Select::All | Select::Public => &session.events,
        };
        let events = events[events.partition_point(|event| event.seq <= query.after)..]
            .iter()
            .filter(|event| query.select != Select::Public || !event.is_private());
        Ok(if query.newest_first {
            events.rev().take(query.limit).cloned().collect()
        } else {
            events.take(query.limit).cloned().collect()
        })
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        Ok(lock(&self.0).state(key))
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        let tables = lock(&self.0);
        if let SessionFilter { app: Some(app), user: Some(user), id: Some(id) } = filter {
            let only = tables.sessions.get(&SessionKey::new(app, user, id));
            return Ok(Vec::from_iter(only.map(|session| session.info.clone())));
        }
        let all = tables.sessions.values().map(|session| &session.info);
        let mut found: Vec<_> = all.filter(|info| filter.matches(&info.key)).cloned().collect();
        found.sort_by(|a, b| (b.updated_ms, &a.key).cmp(&(a.updated_ms, &b.key)));
        Ok(found)
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        let mut tables = lock(&self.0);
        if tables.session(key)?.inbox.is_some() {
            return Err(StoreError::Conflict(key.clone()));
        }
        tables.remove(key);
        Ok(())
    }

    async fn chunk(
        &self,
        key: &SessionKey,
        digest: &str,
        index: u32,
    ) -> Result<Option<Bytes>, StoreError> {
        Ok(lock(&self.0).session(key)?.chunks.get(&(digest.into(), index)).cloned())
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        match &lock(&self.0).session(key)?.inbox {
            Some(inbox) => inbox.try_send(signal).map_err(|_| StoreError::inbox_full(key)),
            None => Err(StoreError::Idle(key.clone())),
        }
    }

    async fn has_writer(&self, key: &SessionKey) -> Result<bool, StoreError> {
        Ok(lock(&self.0).session(key)?.inbox.is_some())
    }

    async fn search(&self, search: &Search) -> Result<Vec<Hit>, StoreError> {
        let index = lock(&self.0).index.clone();
        index::search(&index, self, search).await
    }

    async fn delete_unchanged(
        &self,
        sessions: &[SessionInfo],
    ) -> Result<Vec<SessionKey>, StoreError> {
        let (mut tables, mut deleted) = (lock(&self.0), Vec::new());
        for SessionInfo { key, uid, events, .. } in sessions {
            let is_unchanged = |now: &Session| {
                (&now.info.uid, now.info.events) == (uid, *events)
                    && now.inbox.is_none()
                    && now.queue.is_empty()
            };
            if tables.sessions.get(key).is_some_and(is_unchanged) {
                tables.remove(key);
                deleted.push(key.clone());
            }
        }
        Ok(deleted)
    }

    async fn claim_due(
        &self,
        app: &str,
        now_ms: u64,
        limit: usize,
    ) -> Result<Vec<SessionInfo>, StoreError> {
        let Tables { sessions, due, .. } = &mut *lock(&self.0);
        let mut claimed = Vec::new();
        let due = due.iter().take_while(|(due_ms, _)| *due_ms <= now_ms);
        for (_, key) in due.filter(|(_, key)| key.app == app) {
            if claimed.len() == limit {
                break;
            }
            if let Some(session) = sessions.get_mut(key)
                && session.inbox.is_none()
                && session.claimed_until_ms <= now_ms
            {
                session.claimed_until_ms = now_ms.saturating_add(CLAIM_MS);
                claimed.push(session.info.clone());
            }
        }
        Ok(claimed)
    }

    async fn enqueue(&self, key: &SessionKey, entry: Queued) -> Result<(), StoreError> {
        let Tables { sessions, due, .. } = &mut *lock(&self.0);
        let session = sessions.get_mut(key).ok_or_else(|| StoreError::NotFound(key.clone()))?;
        if session.queue.iter().any(|known| known.id == entry.id) {
            return Ok(());
        }
        if !entry.fits(session.queue.len(), session.queue.iter().map(|it| it.body.len()).sum()) {
            return Err(StoreError::queue_full(key));
        }
        session.claimed_until_ms = 0;
        session.change(due, |session| session.queue.push(entry));
        Ok(())
    }

    async fn queued(&self, key: &SessionKey) -> Result<Vec<Queued>, StoreError> {
        Ok(lock(&self.0).session(key)?.queue.clone())
    }

    async fn dequeue(&self, key: &SessionKey, id: &str) -> Result<(), StoreError> {
        let Tables { sessions, due, .. } = &mut *lock(&self.0);
        if let Some(session) = sessions.get_mut(key) {
            session.change(due, |session| session.queue.retain(|entry| entry.id != id));
        }
        Ok(())
    }
}

struct Writer {
    store: MemoryStore,
    info: SessionInfo,
    state: State,
    inbox: tokio::sync::Mutex<mpsc::Receiver<Signal>>,
}

#[async_trait]
impl SessionWriter for Writer {
    fn info(&self) -> &SessionInfo {
        &self.info
    }

    fn state(&self) -> &State {
        &self.state
    }

    async fn set_imported_keys(&self, keys: &BTreeMap<String, String>) -> Result<bool, StoreError> {
        lock(&self.store.0).session(&self.info.key)?.info.imported_keys.clone_from(keys);
        Ok(true)
    }

    async fn append(&self, events: &[Arc<Event>], _: Commit) -> Result<(), StoreError> {
        let key = &self.info.key;
        let Tables { sessions, users, apps, index, due } = &mut *lock(&self.store.0);
        let session = sessions.get_mut(key).ok_or_else(|| StoreError::NotFound(key.clone()))?;
        for (event, expected) in events.iter().zip(session.info.events + 1..) {
            event.check()?;
            if event.seq != expected {
                return Err(StoreError::gap(expected, event.seq));
            }
        }
        index.add(key, events);
        session.change(due, |session| session.info.outline.apply(events.iter().map(AsRef::as_ref)));
        for event in events {
            for (name, value) in event.state() {
                let state = match Scope::of(name) {
                    Scope::Session => &mut session.state,
                    Scope::User => users.entry((key.app.clone(), key.user.clone())).or_default(),
                    Scope::App => apps.entry(key.app.clone()).or_default(),
                    Scope::Temp => continue,
                };
                state.insert(name.clone(), value.clone());
            }
            if let Some(topic) = event.topic() {
                session.topics.entry(topic).or_default().push(event.clone());
            }
            if let EventKind::Unreadable(_) = event.kind {
                session.first_unreadable.get_or_insert_with(|| event.clone());
            }
            session.events.push(event.clone());
            session.info.events = event.seq;
            session.info.updated_ms = event.time_ms;
            session.claimed_until_ms = 0;
        }
        Ok(())
    }

    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(lock(&self.store.0).session(&self.info.key)?.checkpoints.get(name).cloned())
    }

    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        lock(&self.store.0).session(&self.info.key)?.checkpoints.insert(name.into(), bytes);
        Ok(())
    }

    async fn put_chunk(&self, digest: &str, index: u32, bytes: Bytes) -> Result<(), StoreError> {
        lock(&self.store.0).session(&self.info.key)?.chunks.insert((digest.into(), index), bytes);
        Ok(())
    }

    async fn has_chunk(&self, digest: &str, index: u32) -> Result<bool, StoreError> {
        Ok(self.store.chunk(&self.info.key, digest, index).await?.is_some())
    }

    async fn receive(&self) -> Signal {
        match self.inbox.lock().await.recv().await {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Ok(session) = lock(&self.store.0).session(&self.info.key) {
            session.inbox = None;
        }
    }
}
