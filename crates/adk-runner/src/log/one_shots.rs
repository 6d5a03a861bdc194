//! The sessions that were made for one run each, in a store that nobody else looks after.

use std::{
    collections::VecDeque,
    sync::{Mutex, Weak},
};

use adk_core::store::SessionInfo;
use adk_internal::lock;

/// How many are kept after their last handle has gone.
const KEPT: usize = 1_000;

/// Each session as its run left it, oldest first, with the mark that its handles share.
#[derive(Default)]
pub(crate) struct OneShots(Mutex<VecDeque<(SessionInfo, Weak<()>)>>);

impl OneShots {
    /// Adds a session, and returns the old ones that are to be deleted unless they have changed.
    pub(crate) fn add(&self, session: SessionInfo, handles: Weak<()>) -> Vec<SessionInfo> {
        let (mut all, mut expired) = (lock(&self.0), Vec::new());
        all.push_back((session, handles));
        // Two for each new one, so that the list shrinks again once many handles have been let go.
        for _ in 0..all.len().saturating_sub(KEPT).min(2) {
            match all.pop_front() {
                Some(held) if held.1.strong_count() > 0 => all.push_back(held),
                Some((session, _)) => expired.push(session),
                None => {}
            }
        }
        expired
    }
}
