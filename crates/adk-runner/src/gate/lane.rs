//! The order in which sibling calls run: those of one response, or those that one tool makes.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use adk_core::ToolSpec;
use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

/// The most parallel-safe siblings that run at once.
const WIDTH: u32 = 4;

/// More calls than can ever share a floor.
const FLOOR_SIZE: u32 = 1 << 20;

pub(crate) struct Lane {
    /// The tools that may be called, if not all of the agent's.
    allowed: Option<Vec<String>>,
    places: Semaphore,
    /// Shared with the lanes of all parallel-safe callers that can run beside this one's calls.
    floor: Arc<Semaphore>,
    door: Mutex<()>,
    held: AtomicBool,
    closed: AtomicBool,
}

impl Lane {
    pub(crate) fn new(allowed: Option<Vec<String>>) -> Self {
        let (places, door) = (Semaphore::new(WIDTH as usize), Mutex::new(()));
        let floor = Arc::new(Semaphore::new(FLOOR_SIZE as usize));
        Self { allowed, places, floor, door, held: false.into(), closed: false.into() }
    }

    /// Makes the lane of the calls that one call of this lane makes.
    pub(crate) fn inside(&self, caller: &ToolSpec, allowed: Vec<String>) -> Self {
        let lane = Self::new(Some(allowed));
        // Any other caller has taken the whole floor, so its calls have it to themselves.
        if caller.parallel_safe { Self { floor: self.floor.clone(), ..lane } } else { lane }
    }

    /// Waits until a call may run, whichever caller makes it: beside other parallel-safe calls, or
    /// else alone. A parallel-safe caller takes no room, or its own calls would wait for it.
    pub(super) async fn take_floor(&self, tool: &ToolSpec) -> Option<OwnedSemaphorePermit> {
        let room = match tool.parallel_safe {
            true if !tool.calls.is_empty() => return None,
            true => 1,
            false => FLOOR_SIZE,
        };
        self.floor.clone().acquire_many_owned(room).await.ok()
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

    /// Says that a call stays open. Later calls may depend on it, so they do not start.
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
