//! Logs the answers that are posted while a turn runs. Each is stored at once, since its sender
//! waits to see it in the log: a job's result can come while its start has not even returned.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use adk_core::store::Commit;
use tokio::sync::Notify;

use crate::{
    control::{RunHandle, when_woken},
    gate::answers,
    log::Log,
};

pub(crate) struct Inbox<'a> {
    log: &'a Log,
    handle: &'a RunHandle,
    /// Whether the turn has begun, and has yet to work out its ending.
    is_open: AtomicBool,
}

impl<'a> Inbox<'a> {
    pub(crate) fn new(log: &'a Log, handle: &'a RunHandle) -> Self {
        Self { log, handle, is_open: false.into() }
    }

    pub(super) fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Relaxed);
    }

    /// Listens while `work` runs. A commit is never dropped half way.
    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let ended = Notify::new();
        let work = async {
            let done = work.await;
            ended.notify_one();
            done
        };
        let listen = async {
            loop {
                tokio::select! {
                    biased;
                    () = ended.notified() => break,
                    () = self.handle.answered() => {}
                }
                if self.is_open.load(Relaxed) {
                    // The log remembers a failure, so the turn learns of it at its next commit.
                    let _ = self.log.commit_with(Commit::Synced, || self.log_answers()).await;
                }
            }
        };
        tokio::join!(work, when_woken(listen)).0
    }

    /// Ends the waits that are over, and tells whether any wait or doubt has since position `seq`.
    pub(super) fn has_news_since(&self, seq: u64) -> bool {
        self.log_answers();
        answers::expire(self.log);
        self.log.view(|view| view.ledger.decided_at.max(view.ledger.settled_at) > seq)
    }

    fn log_answers(&self) {
        if !self.is_open.load(Relaxed) {
            return;
        }
        for signal in self.handle.take_answers() {
            match self.log.view(|view| answers::check(view, &signal)) {
                Ok(()) => answers::take(self.log, signal),
                Err(why) => tracing::debug!("a posted answer was dropped: {why}"),
            }
        }
    }
}
