//! A machine that can fail at any numbered point, and the disk that outlives its processes.

use std::sync::{Arc, Mutex, MutexGuard};

use adk_core::{
    State, StoreError,
    store::{Commit, SessionFilter, SessionInfo, SessionWriter, Signal},
};
use adk_runner::RunHandle;
use tokio::sync::Notify;

use crate::fixture::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// The process dies. Whatever it wrote stays.
    Kill,
    /// The machine dies. Only what was synced stays.
    PowerLoss,
    Cancel,
    Stop,
    /// The store fails from this point on, until the process ends.
    StoreError,
}

#[derive(Default)]
pub(super) struct Hardware {
    pub(super) points: usize,
    pub(super) fault: Option<(Fault, usize)>,
    /// The fault that has struck the current process.
    pub(super) struck: Option<Fault>,
    pub(super) run: Option<RunHandle>,
    pub(super) disk: Vec<Arc<Event>>,
    pub(super) synced: usize,
    pub(super) syncs: usize,
    /// What has happened in the outside world, as the tool's name and its argument.
    pub(super) effects: Vec<(String, String)>,
    pub(super) idempotency_keys: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Machine(Arc<(Mutex<Hardware>, Notify)>);

impl Machine {
    pub(super) fn state(&self) -> MutexGuard<'_, Hardware> {
        self.0.0.lock().unwrap()
    }

    pub(super) async fn died(&self) {
        self.0.1.notified().await;
    }

    /// A place where the fault may strike. A dead process gets no further than its next one.
    pub(super) async fn point(&self) -> Result<(), StoreError> {
        // Parallel calls get their chance to interleave here.
        tokio::task::yield_now().await;
        let struck = {
            let mut state = self.state();
            state.points += 1;
            if let Some((fault, _)) = state.fault.filter(|(_, at)| *at == state.points) {
                state.struck = Some(fault);
                match fault {
                    Fault::Cancel => state.run.as_ref().unwrap().cancel(),
                    Fault::Stop => state.run.as_ref().unwrap().stop(),
                    Fault::Kill | Fault::PowerLoss => self.0.1.notify_one(),
                    Fault::StoreError => {}
                }
            }
            state.struck
        };
        match struck {
            Some(Fault::Kill | Fault::PowerLoss) => std::future::pending().await,
            Some(Fault::StoreError) => Err(StoreError::Unavailable("the disk failed".into())),
            Some(Fault::Stop) => {
                tokio::task::yield_now().await;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Returns the store as a new process finds it.
    pub(super) async fn boot(&self) -> Disk {
        let (memory, events) = (MemoryStore::new(), self.state().disk.clone());
        memory.open(&key()).await.unwrap().append(&events, Commit::Synced).await.unwrap();
        Disk(self.clone(), memory)
    }
}

pub(super) struct Disk(Machine, MemoryStore);

#[async_trait]
impl SessionStore for Disk {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        let inner = self.1.open(key).await?;
        let mut info = inner.info().clone();
        info.uid = "the same in every process".into();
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

    async fn append(&self, events: &[Arc<Event>], commit: Commit) -> Result<(), StoreError> {
        self.machine.point().await?;
        self.inner.append(events, commit).await?;
        {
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
