//! The least that passes the contract, from the traits' documentation and nothing that it hides.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use adk_core::{
    Event, Scope, SessionKey, SessionStore, State, StoreError, async_trait,
    store::{Commit, Query, Select, SessionFilter, SessionInfo, SessionWriter, Signal},
};
use tokio::sync::mpsc;

use crate::has_fault;

#[derive(Clone, Default)]
pub(crate) struct Rows(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    sessions: HashMap<SessionKey, Session>,
    /// Shared state has the key of its app or its user, with the other parts empty.
    state: HashMap<SessionKey, State>,
}

struct Session {
    info: SessionInfo,
    rows: Vec<String>,
    checkpoints: HashMap<String, Vec<u8>>,
    inbox: Option<mpsc::Sender<Signal>>,
}

impl Session {
    fn events(&self) -> Vec<Event> {
        self.rows
            .iter()
            .zip(1..)
            .map(|(row, seq)| Event::from_stored(seq, row.as_bytes()))
            .collect()
    }
}

fn owner(key: &SessionKey, scope: Scope) -> SessionKey {
    match scope {
        Scope::App => SessionKey::new(&key.app, "", ""),
        Scope::User if !has_fault("scopes") => SessionKey::new(&key.app, &key.user, ""),
        _ => key.clone(),
    }
}

impl Tables {
    fn session(&mut self, key: &SessionKey) -> Result<&mut Session, StoreError> {
        self.sessions.get_mut(key).ok_or_else(|| StoreError::NotFound(key.clone()))
    }

    fn state(&self, key: &SessionKey) -> State {
        let owners = [Scope::App, Scope::User, Scope::Session].map(|scope| owner(key, scope));
        owners.iter().filter_map(|owner| self.state.get(owner)).flat_map(State::clone).collect()
    }
}

impl Rows {
    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap()
    }
}

#[async_trait]
impl SessionStore for Rows {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        key.check()?;
        let mut tables = self.lock();
        let session = tables.sessions.entry(key.clone()).or_insert_with(|| Session {
            info: SessionInfo::new(key.clone()),
            rows: Vec::new(),
            checkpoints: HashMap::new(),
            inbox: None,
        });
        if session.inbox.is_some() && !has_fault("two writers") {
            return Err(StoreError::Conflict(key.clone()));
        }
        if !has_fault("unreadable") {
            session.events().iter().try_for_each(|event| event.check_readable(key))?;
        }
        let (sender, inbox) = mpsc::channel(Signal::INBOX_LIMIT);
        session.inbox = Some(sender);
        let (info, state) = (session.info.clone(), tables.state(key));
        Ok(Box::new(Writer { store: self.clone(), info, state, inbox: inbox.into() }))
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        let mut events = self.lock().session(key)?.events();
        events.retain(|event| match &query.select {
            _ if event.seq <= query.after => false,
            Select::All => true,
            Select::Public => !event.is_private(),
            Select::Topic(topic) => event.topic().as_ref() == Some(topic),
        });
        if query.newest_first {
            events.reverse();
        }
        Ok(events.into_iter().take(query.limit).map(Arc::new).collect())
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        Ok(self.lock().state(key))
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        let mut found: Vec<_> = self.lock().sessions.values().map(|it| it.info.clone()).collect();
        found.retain(|info| filter.matches(&info.key));
        found.sort_by_key(|info| (Reverse(info.updated_ms), info.key.clone()));
        Ok(found)
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        let mut tables = self.lock();
        if tables.session(key)?.inbox.is_some() {
            return Err(StoreError::Conflict(key.clone()));
        }
        tables.sessions.remove(key);
        tables.state.remove(key);
        Ok(())
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        match &self.lock().session(key)?.inbox {
            Some(inbox) => inbox.try_send(signal).map_err(|_| StoreError::inbox_full(key)),
            None => Err(StoreError::Idle(key.clone())),
        }
    }
}

struct Writer {
    store: Rows,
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

    async fn append(&self, events: &[Arc<Event>], _: Commit) -> Result<(), StoreError> {
        let (key, mut tables) = (&self.info.key, self.store.lock());
        for (event, next) in events.iter().zip(tables.session(key)?.info.events + 1..) {
            event.check()?;
            if event.seq != next && !has_fault("gaps") {
                return Err(StoreError::gap(next, event.seq));
            }
        }
        for event in events {
            let session = tables.session(key)?;
            session.rows.push(event.to_json().unwrap().into());
            (session.info.events, session.info.updated_ms) = (event.seq, event.time_ms);
            for (name, value) in event.state().clone() {
                tables.state.entry(owner(key, Scope::of(&name))).or_default().insert(name, value);
            }
        }
        Ok(())
    }

    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.store.lock().session(&self.info.key)?.checkpoints.get(name).cloned())
    }

    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        self.store.lock().session(&self.info.key)?.checkpoints.insert(name.into(), bytes);
        Ok(())
    }

    async fn receive(&self) -> Signal {
        self.inbox.lock().await.recv().await.unwrap()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Ok(session) = self.store.lock().session(&self.info.key) {
            session.inbox = None;
        }
    }
}
