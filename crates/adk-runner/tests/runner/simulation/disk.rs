//! The disk that outlives the machine's processes. Each write is two points where a fault can strike.

use std::{collections::BTreeMap, sync::Arc};

use adk_core::{
    State, StoreError,
    store::{Commit, SessionFilter, SessionInfo, SessionWriter, Signal},
};

use super::machine::Machine;
use crate::fixture::*;

/// The id of a fork while it is made. From then on it takes the place of its source.
pub(super) const FORK: &str = "f";

/// Returns the store as a new process finds it.
pub(super) async fn boot(machine: &Machine) -> Disk {
    let (memory, events) = (MemoryStore::new(), machine.state().disk.clone());
    memory.open(&key()).await.unwrap().append(&events, Commit::Synced).await.unwrap();
    Disk(machine.clone(), memory)
}

pub(super) struct Disk(Machine, MemoryStore);

#[async_trait]
impl SessionStore for Disk {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        let inner = self.1.open(key).await?;
        let mut info = inner.info().clone();
        let state = self.0.state();
        if key.id == FORK || !state.source.is_empty() {
            (info.uid, info.imported_keys) = ("the fork's".into(), state.fork_keys.clone());
        } else {
            info.uid = "the same in every process".into();
        }
        Ok(Box::new(Writer { machine: self.0.clone(), inner, info }))
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        self.1.read(key, query).await
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        self.1.state(key).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        self.1.list(filter).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        assert_eq!(key.id, FORK);
        self.0.point().await?;
        self.0.state().fork.clear();
        self.0.state().fork_synced = 0;
        self.1.delete(key).await
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        self.1.post(key, signal).await
    }
}

struct Writer {
    machine: Machine,
    inner: Box<dyn SessionWriter>,
    info: SessionInfo,
}

#[async_trait]
impl SessionWriter for Writer {
    fn info(&self) -> &SessionInfo {
        &self.info
    }

    fn state(&self) -> &State {
        self.inner.state()
    }

    async fn set_imported_keys(&self, keys: &BTreeMap<String, String>) -> Result<bool, StoreError> {
        self.machine.point().await?;
        self.machine.state().fork_keys.clone_from(keys);
        Ok(true)
    }

    async fn append(&self, events: &[Arc<Event>], commit: Commit) -> Result<(), StoreError> {
        self.machine.point().await?;
        self.inner.append(events, commit).await?;
        if self.info.key.id == FORK {
            let mut state = self.machine.state();
            state.fork.extend_from_slice(events);
            if commit == Commit::Synced {
                state.fork_synced = state.fork.len();
            }
        } else {
            let mut state = self.machine.state();
            state.disk.extend_from_slice(events);
            if commit == Commit::Synced {
                state.synced = state.disk.len();
                state.syncs += 1;
            }
        }
        self.machine.point().await
    }

    async fn checkpoint(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.inner.checkpoint(name).await
    }

    async fn save_checkpoint(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        self.inner.save_checkpoint(name, bytes).await
    }

    async fn receive(&self) -> Signal {
        self.inner.receive().await
    }
}

#[test]
fn a_store_that_keeps_no_files_takes_a_picture_as_a_part_of_the_message() {
    let mut simulation = super::Simulation::default();
    let picture = adk_core::File::new("a.png", &b"\x89PNG\r\n\x1a\n"[..]).unwrap();

    simulation.process(|session| session.run(Input::new("Look").file(picture))).unwrap();

    let expected = adk_core::Part::Image(adk_core::Image::new("image/png", "iVBORw0KGgo="));
    assert_eq!(simulation.requests[0].messages[0].parts().last(), Some(&expected));
}
