//! One executor for each conversation, under a cap.

use std::sync::{Arc, Mutex};

use adk_core::{
    code::{CodeExecutor, ExecutionError, ExecutorFactory},
    internal::lock,
};

pub(crate) struct Pool {
    factory: Box<dyn ExecutorFactory>,
    capacity: usize,
    /// The one that was used last comes last. A slot is in use while a [`Lease`] shares it.
    slots: Mutex<Vec<Arc<Slot>>>,
}

struct Slot {
    conversation: String,
    executor: Arc<dyn CodeExecutor>,
}

/// Keeps an executor from being evicted.
pub(crate) struct Lease<'a> {
    slot: Arc<Slot>,
    _trim: Trim<'a>,
}

/// Evicts when it is dropped, which is after the slot that is declared before it.
struct Trim<'a>(&'a Pool);

impl Pool {
    pub(crate) fn new(factory: Box<dyn ExecutorFactory>, capacity: usize) -> Self {
        Self { factory, capacity, slots: Mutex::default() }
    }

    /// Makes an executor that belongs to no conversation.
    pub(crate) fn sample(&self) -> Result<Arc<dyn CodeExecutor>, ExecutionError> {
        self.factory.create()
    }

    pub(crate) fn lease(&self, conversation: &str) -> Result<Lease<'_>, ExecutionError> {
        let mut slots = lock(&self.slots);
        let slot = match slots.iter().rposition(|slot| slot.conversation == conversation) {
            Some(index) => slots.remove(index),
            None => Arc::new(Slot {
                conversation: conversation.into(),
                executor: self.factory.create()?,
            }),
        };
        slots.push(slot.clone());
        Ok(Lease { slot, _trim: Trim(self) })
    }
}

impl Lease<'_> {
    pub(crate) fn executor(&self) -> &dyn CodeExecutor {
        &*self.slot.executor
    }
}

impl Drop for Trim<'_> {
    fn drop(&mut self) {
        let is_idle = |slot: &Arc<Slot>| Arc::strong_count(slot) == 1;
        let mut slots = lock(&self.0.slots);
        let excess =
            slots.iter().filter(|slot| is_idle(slot)).count().saturating_sub(self.0.capacity);
        let evicted: Vec<_> = slots.extract_if(.., |slot| is_idle(slot)).take(excess).collect();
        // An executor's own clean-up runs outside the lock.
        drop(slots);
        drop(evicted);
    }
}
