//! The runs whose streams were dropped, while they wind down.

use std::sync::Mutex;

use adk_core::SessionKey;
use adk_internal::lock;

use super::{Phase, RunHandle};

#[derive(Default)]
pub(crate) struct DroppedRuns(Mutex<Vec<(SessionKey, RunHandle)>>);

impl DroppedRuns {
    pub(crate) fn add(&self, key: &SessionKey, run: RunHandle) {
        let mut runs = lock(&self.0);
        runs.retain(|(_, run)| run.phase() != Phase::Finished);
        runs.push((key.clone(), run));
    }

    /// Returns those that may still hold the session.
    pub(crate) fn holding(&self, key: &SessionKey) -> Vec<RunHandle> {
        let runs = lock(&self.0);
        runs.iter().filter(|(held, _)| held == key).map(|(_, run)| run.clone()).collect()
    }
}
