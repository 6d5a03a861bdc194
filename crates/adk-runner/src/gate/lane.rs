//! The order in which sibling calls run: those of one response, or those that one tool makes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

/// The most parallel-safe siblings that run at once.
const WIDTH: u32 = 4;

pub(crate) struct Lane {
    /// The tools that may be called, if not all of the agent's.
    allowed: Option<Vec<String>>,
    places: Semaphore,
    door: Mutex<()>,
    held: AtomicBool,
    closed: AtomicBool,
}

impl Lane {
    pub(crate) fn new(allowed: Option<Vec<String>>) -> Self {
        let (places, door) = (Semaphore::new(WIDTH as usize), Mutex::new(()));
        Self { allowed, places, door, held: false.into(), closed: false.into() }
    }

    pub(super) fn allows(&self, tool: &str) -> bool {
        self.allowed.as_ref().is_none_or(|names| names.iter().any(|name| name == tool))
    }

    /// Waits for a call's turn. Places go in the order of asking, and a call that is not
    /// parallel-safe takes all of them.
    pub(crate) async fn place(&self, parallel_safe: bool) -> Option<SemaphorePermit<'_>> {
        // Tokio makes a busy task yield inside `acquire`, which would let a later call ask first.
        let asking = self.places.acquire_many(if parallel_safe { 1 } else { WIDTH });
        tokio::task::unconstrained(asking).await.ok()
    }

    pub(super) async fn door(&self) -> MutexGuard<'_, ()> {
        tokio::task::unconstrained(self.door.lock()).await
    }

    /// Says that a call waits for a person. Later calls may depend on it, so they do not start.
    pub(crate) fn hold(&self) {
        self.held.store(true, Relaxed);
    }

    pub(super) fn is_held(&self) -> bool {
        self.held.load(Relaxed)
    }

    /// Says that the tool that makes these calls has ended, so no more of them start.
    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}
