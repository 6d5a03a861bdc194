//! One executor for each conversation, within limits on their number and on their memory.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{
    SessionKey,
    code::{CodeExecutor, ExecutionError, ExecutorFactory},
};
use adk_internal::{lock, random_id};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

/// How many executors there may be.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    /// Busy and idle ones together.
    pub(crate) total: usize,
    pub(crate) idle: usize,
    pub(crate) idle_bytes: u64,
    /// What an executor counts as if it cannot tell its memory.
    pub(crate) unknown_bytes: u64,
}

pub(crate) struct Pool {
    factory: Box<dyn ExecutorFactory>,
    capacity: Capacity,
    /// A permit for each lease.
    places: Semaphore,
    slots: Mutex<Slots>,
}

struct Slots {
    /// The one that was used last comes last.
    all: Vec<Slot>,
    random: fastrand::Rng,
}

struct Slot {
    tenant: Arc<Tenant>,
    leases: usize,
    /// Its memory, if that has been measured since its latest call.
    bytes: Option<u64>,
}

struct Tenant {
    session: SessionKey,
    conversation: String,
    executor: Arc<dyn CodeExecutor>,
}

/// Keeps an executor from being evicted.
pub(crate) struct Lease<'a> {
    pool: &'a Pool,
    tenant: Arc<Tenant>,
    is_kept: bool,
    _place: SemaphorePermit<'a>,
}

impl Pool {
    pub(crate) fn new(factory: Box<dyn ExecutorFactory>, capacity: Capacity) -> Self {
        let places = Semaphore::new(capacity.total.min(Semaphore::MAX_PERMITS));
        let slots = Slots { all: Vec::new(), random: fastrand::Rng::with_seed(0) };
        Self { factory, capacity, places, slots: Mutex::new(slots) }
    }

    /// Makes an executor that belongs to no conversation.
    pub(crate) fn sample(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        self.factory.create()
    }

    /// Returns the conversation's executor, or without one an executor for this call alone. If all
    /// places are busy, it waits for up to `patience`.
    pub(crate) async fn lease(
        &self,
        session: &SessionKey,
        conversation: Option<&str>,
        patience: Duration,
    ) -> Result<Lease<'_>, ExecutionError> {
        let Ok(Ok(place)) = timeout(patience, self.places.acquire()).await else {
            return Err(ExecutionError::Unavailable(format!(
                "all {} places for running code stayed busy for {patience:?}; try again",
                self.capacity.total
            )));
        };
        let is_kept = conversation.is_some();
        let conversation = conversation.map_or_else(random_id, Into::into);
        let mut slots = lock(&self.slots);
        let mut slot = match slots.take(&conversation) {
            Some(slot) => slot,
            None => {
                let session = session.clone();
                let tenant = Tenant { session, conversation, executor: self.factory.create()? };
                Slot { tenant: Arc::new(tenant), leases: 0, bytes: None }
            }
        };
        slot.leases += 1;
        let tenant = slot.tenant.clone();
        slots.all.push(slot);
        let evicted = slots.trim(self.capacity);
        // An executor's own clean-up runs outside the lock.
        drop(slots);
        drop(evicted);
        Ok(Lease { pool: self, tenant, is_kept, _place: place })
    }

    /// Drops the idle executors of a session.
    pub(crate) fn forget(&self, session: &SessionKey) {
        let is_its = |slot: &mut Slot| slot.leases == 0 && slot.tenant.session == *session;
        let forgotten: Vec<Slot> = lock(&self.slots).all.extract_if(.., is_its).collect();
        drop(forgotten);
    }
}

impl Slots {
    fn take(&mut self, conversation: &str) -> Option<Slot> {
        let index = self.all.iter().rposition(|slot| slot.tenant.conversation == conversation)?;
        Some(self.all.remove(index))
    }

    /// Takes out idle executors until the rest are within the limits.
    fn trim(&mut self, capacity: Capacity) -> Vec<Slot> {
        let mut evicted = Vec::new();
        loop {
            let idle: Vec<usize> =
                (0..self.all.len()).filter(|i| self.all[*i].leases == 0).collect();
            let is_over = self.all.len() > capacity.total
                || idle.len() > capacity.idle
                // One is kept whatever its size, or a large state would be restored for every call.
                || (idle.len() > 1 && self.idle_bytes(capacity) > capacity.idle_bytes);
            if !is_over || idle.is_empty() {
                return evicted;
            }
            // When conversations take turns, the very oldest is the one that is needed next. With
            // one too many of them, always evicting it would make every call restore its state.
            let among_older_half = self.random.usize(..(idle.len() / 2).max(1));
            evicted.push(self.all.remove(idle[among_older_half]));
        }
    }

    fn idle_bytes(&mut self, capacity: Capacity) -> u64 {
        let idle = self.all.iter_mut().filter(|slot| slot.leases == 0);
        let sizes = idle.map(|Slot { bytes, tenant, .. }| {
            *bytes.get_or_insert_with(|| {
                tenant.executor.idle_bytes().unwrap_or(capacity.unknown_bytes)
            })
        });
        sizes.fold(0, u64::saturating_add)
    }
}

impl Lease<'_> {
    pub(crate) fn executor(&self) -> &dyn CodeExecutor {
        &*self.tenant.executor
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut slots = lock(&self.pool.slots);
        if let Some(slot) = slots.take(&self.tenant.conversation).filter(|_| self.is_kept) {
            slots.all.push(Slot { leases: slot.leases - 1, bytes: None, ..slot });
        }
        let evicted = slots.trim(self.pool.capacity);
        drop(slots);
        drop(evicted);
    }
}
