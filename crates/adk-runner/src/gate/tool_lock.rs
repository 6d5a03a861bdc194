//! Which tools may run at the same time, whichever script, Task or workflow calls them.

use std::sync::{Arc, Mutex};

use adk_core::Effect;
use adk_internal::lock;
use tokio::sync::{Notify, Semaphore};

use super::Valid;
use crate::catalog::Action;

/// More calls than can ever share a lock.
const PERMITS: u32 = 1 << 20;

/// Shared by all the calls that can be in flight together. A parallel-safe call takes one permit,
/// and any other takes them all.
pub(crate) struct ToolLock {
    permits: Semaphore,
    /// The parallel-safe calls that are having their effects.
    acting: Mutex<Vec<Act>>,
    act_ended: Notify,
}

#[derive(Clone, PartialEq)]
struct Act {
    signature: String,
    branch: Option<String>,
}

/// Keeps away whatever may not run beside a call.
pub(crate) struct ToolGuard {
    tool_lock: Arc<ToolLock>,
    permits: u32,
    act: Option<Act>,
}

impl ToolLock {
    pub(crate) fn new() -> Arc<Self> {
        let permits = Semaphore::new(PERMITS as usize);
        Arc::new(Self { permits, acting: Mutex::default(), act_ended: Notify::new() })
    }

    /// Waits until a call may run: beside other parallel-safe calls, or else alone.
    ///
    /// An effect also waits for an identical one of another branch, whose agent knows nothing of
    /// this one. The gate then judges it by how that went, and not while nobody knows.
    pub(super) async fn take(
        self: &Arc<Self>,
        call: &Valid,
        branch: Option<&str>,
    ) -> Option<ToolGuard> {
        let (entry, spec) = (&call.entry, &call.entry.spec);
        let is_tool = matches!(entry.action, Action::Tool(_)) && !entry.only_directs();
        // A caller that shares this lock takes no permit, or its own calls would wait for it.
        if !is_tool || (spec.parallel_safe && !spec.calls.is_empty()) {
            return None;
        }
        let permits = if spec.parallel_safe { 1 } else { PERMITS };
        self.permits.acquire_many(permits).await.ok()?.forget();
        let mut place = ToolGuard { tool_lock: self.clone(), permits, act: None };
        if spec.parallel_safe && spec.effect != Effect::ReadOnly {
            let act = Act { signature: call.signature.clone(), branch: branch.map(Into::into) };
            self.begin(&act).await;
            place.act = Some(act);
        }
        Some(place)
    }

    async fn begin(&self, act: &Act) {
        let is_twin = |other: &Act| other.signature == act.signature && other.branch != act.branch;
        loop {
            let ended = self.act_ended.notified();
            {
                let mut acting = lock(&self.acting);
                if !acting.iter().any(is_twin) {
                    return acting.push(act.clone());
                }
            }
            ended.await;
        }
    }
}

impl Drop for ToolGuard {
    fn drop(&mut self) {
        if let Some(act) = &self.act {
            let mut acting = lock(&self.tool_lock.acting);
            if let Some(index) = acting.iter().position(|other| other == act) {
                acting.swap_remove(index);
            }
            self.tool_lock.act_ended.notify_waiters();
        }
        self.tool_lock.permits.add_permits(self.permits as usize);
    }
}
