//! The order in which sibling calls run: those of one response, or those that one tool makes.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tokio::{
    sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit},
    task::unconstrained,
};

use super::ToolLock;
use crate::catalog::Entry;

/// The most parallel-safe tools that run at once.
const WIDTH: usize = 4;
/// More calls than a lane can have.
const ALL: u32 = 1 << 20;

pub(crate) struct Lane {
    /// The tools that may be called, if not all of the agent's.
    allowed: Option<Vec<String>>,
    /// Whether the calls are the steps of a workflow, whose code alone says what waits for what.
    pub(crate) is_steps: bool,
    /// Whether they are such steps, or the calls of one.
    pub(crate) is_in_workflow: bool,
    /// The most Tasks, workflows or steps that run at once.
    pub(crate) max_parallel: usize,
    pub(crate) tool_lock: Arc<ToolLock>,
    order: Semaphore,
    tools: Semaphore,
    tasks: Semaphore,
    deciding: Mutex<()>,
    holds_all: AtomicBool,
    holds_all_but_tasks: AtomicBool,
    closed: AtomicBool,
}

impl Lane {
    /// Makes a lane whose calls have nothing beside them.
    pub(crate) fn new(allowed: Option<Vec<String>>) -> Self {
        Self::on(ToolLock::new(), allowed, 1)
    }

    pub(crate) fn on(
        tool_lock: Arc<ToolLock>,
        allowed: Option<Vec<String>>,
        max_parallel: usize,
    ) -> Self {
        Self {
            allowed,
            is_steps: false,
            is_in_workflow: false,
            max_parallel,
            tool_lock,
            order: Semaphore::new(ALL as usize),
            tools: Semaphore::new(WIDTH),
            tasks: Semaphore::new(max_parallel),
            deciding: Mutex::new(()),
            holds_all: false.into(),
            holds_all_but_tasks: false.into(),
            closed: false.into(),
        }
    }

    /// Makes the lane of the calls that one call of this lane makes.
    pub(crate) fn inside(&self, caller: &Entry, allowed: Vec<String>) -> Self {
        // Any other caller has taken the whole lock, so its calls have one to themselves.
        let shares = caller.spec.parallel_safe || caller.only_directs();
        let tool_lock = if shares { self.tool_lock.clone() } else { ToolLock::new() };
        let is_steps = caller.steps.is_some();
        Self {
            is_steps,
            is_in_workflow: is_steps || self.is_in_workflow,
            ..Self::on(tool_lock, (!is_steps).then_some(allowed), self.max_parallel)
        }
    }

    pub(super) fn allows(&self, tool: &str) -> bool {
        self.allowed.as_ref().is_none_or(|names| names.iter().any(|name| name == tool))
    }

    /// Waits for a call's turn. Turns go in the order of asking, and a call that is not
    /// parallel-safe has its turn alone.
    pub(crate) async fn place(&self, entry: &Entry) -> [Option<SemaphorePermit<'_>>; 2] {
        // Tokio makes a busy task yield inside `acquire`, which would let a later call ask first.
        if self.is_steps {
            [None, None]
        } else if entry.spec.parallel_safe {
            let width = if entry.only_directs() { &self.tasks } else { &self.tools };
            let turn = unconstrained(self.order.acquire()).await.ok();
            [turn, unconstrained(width.acquire()).await.ok()]
        } else {
            [unconstrained(self.order.acquire_many(ALL)).await.ok(), None]
        }
    }

    /// Waits until the gate is done with the lane's earlier calls.
    pub(super) async fn deciding(&self) -> Option<MutexGuard<'_, ()>> {
        if self.is_steps { None } else { Some(unconstrained(self.deciding.lock()).await) }
    }

    /// Says that the caller waits, so none of its later calls start.
    pub(crate) fn hold_all(&self) {
        self.holds_all.store(!self.is_steps, Relaxed);
    }

    /// Says that a call stays open. Later calls may depend on it, so they do not start. Only
    /// parallel Tasks and workflows are known not to depend on each other.
    pub(crate) fn hold(&self, entry: &Entry) {
        match is_parallel_task(entry) {
            true => self.holds_all_but_tasks.store(!self.is_steps, Relaxed),
            false => self.hold_all(),
        }
    }

    pub(super) fn holds(&self, entry: &Entry) -> bool {
        self.holds_all.load(Relaxed)
            || (self.holds_all_but_tasks.load(Relaxed) && !is_parallel_task(entry))
    }

    /// Says that the tool that makes these calls has ended, so no more of them start.
    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}

fn is_parallel_task(entry: &Entry) -> bool {
    entry.spec.parallel_safe && entry.only_directs()
}
