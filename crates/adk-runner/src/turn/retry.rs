//! When a detached turn is tried again after its model has failed. It has no client to do that.

use std::time::Duration;

use adk_core::{ModelError, Outcome, Reason, store::Outline};
use adk_internal::now_ms;

use crate::control::Setback;

const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// The waits of this many add up to about an hour.
const RETRIES: u32 = 12;

/// Gives the ending of a detached turn a due time, or parks the turn, if a setback that may pass
/// has ended it.
pub(super) fn schedule(outline: &Outline, setback: &Setback, ending: &mut Outcome) {
    let error = match (setback, ending.reason) {
        _ if !outline.is_detached() => return,
        (Setback::Model(error), Some(Reason::ModelError)) if may_pass(error) => error,
        (_, Some(Reason::Mismatch)) => {
            (ending.reason, ending.due_ms) = (Some(Reason::Parked), None);
            return;
        }
        _ => return,
    };
    let retried = outline.model_failures();
    if retried >= RETRIES {
        (ending.reason, ending.due_ms) = (Some(Reason::Parked), None);
        ending.detail = format!("the model still failed after {RETRIES} retries: {error}");
        return;
    }
    let mut wait = FIRST_WAIT * 2u32.pow(retried);
    if let ModelError::Status { retry_after: Some(asked), .. } = error {
        wait = wait.max(*asked);
    }
    // The runs that one outage has ended should not all come back at one instant.
    let wait = wait.min(LONGEST_WAIT).mul_f64(1.0 + fastrand::f64() / 4.0);
    (ending.due_ms, ending.will_retry) = (Some(now_ms() + wait.as_millis() as u64), true);
}

fn may_pass(error: &ModelError) -> bool {
    matches!(
        error,
        ModelError::Status { status: 408 | 429 | 500..=599, refused: None, .. }
            | ModelError::Connection(_)
            | ModelError::Timeout(_)
            | ModelError::Provider(_)
            | ModelError::Unfinished
    )
}
