//! How others steer, cancel and stop a run.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use adk_core::store::Signal;
use adk_internal::lock;
use tokio::sync::{Notify, watch};

use crate::error::SteerError;

const MAX_CLARIFICATIONS: u32 = 8;
const MAX_CLARIFICATION_CHARS: usize = 2_000;

/// Steers, cancels or stops one run, from any task.
#[derive(Clone, Debug)]
pub struct RunHandle(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    phase: watch::Sender<Phase>,
    mail: Mutex<Mail>,
    answered: Notify,
}

/// A run only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    Cancelled,
    Stopped,
    Finished,
}

#[derive(Debug, Default)]
struct Mail {
    /// The clarifications that plugins have yet to see.
    unchecked: VecDeque<String>,
    clarifications: Vec<String>,
    accepted: u32,
    sealed: bool,
    detached: bool,
    /// Whether the run was cancelled or stopped, and not only handed over.
    unwanted: bool,
    /// The decisions and standing approvals that have yet to be logged.
    answers: Vec<Signal>,
}

impl RunHandle {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Shared {
            phase: watch::Sender::new(Phase::Running),
            mail: Mutex::default(),
            answered: Notify::new(),
        }))
    }

    /// Adds a clarification to the turn. It applies at the next step boundary, and calls that have
    /// not started by then are skipped. If a plugin refuses it, the run's stream says so.
    pub fn steer(&self, text: impl Into<String>) -> Result<(), SteerError> {
        let text = text.into();
        let mut mail = lock(&self.0.mail);
        if text.trim().is_empty() || text.chars().count() > MAX_CLARIFICATION_CHARS {
            Err(SteerError::Length)
        } else if mail.sealed || self.phase() == Phase::Finished {
            Err(SteerError::Ended)
        } else if mail.accepted >= MAX_CLARIFICATIONS {
            Err(SteerError::TooMany)
        } else {
            mail.accepted += 1;
            mail.unchecked.push_back(text);
            Ok(())
        }
    }

    /// Drops unfinished inference at once, lets running tools finish, and ends the run. Scripts,
    /// Tasks and calls that have not started go on when the turn is resumed.
    pub fn cancel(&self) {
        lock(&self.0.mail).unwanted = true;
        self.advance(Phase::Cancelled);
    }

    /// Cancels, and interrupts running tools too. Their effects are then uncertain.
    pub fn stop(&self) {
        lock(&self.0.mail).unwanted = true;
        self.advance(Phase::Stopped);
    }

    /// Ends a [detached](crate::Run::detach) run as `cancel` does, but leaves its turn for any
    /// [`Worker`](crate::Worker) to go on with. It does nothing to a run that is not detached.
    pub fn hand_over(&self) {
        if self.is_detached() {
            self.advance(Phase::Cancelled);
        }
    }

    /// Waits until the run has ended and freed its session.
    pub async fn finished(&self) {
        self.reached(Phase::Finished).await;
    }

    pub(crate) fn detach(&self) {
        lock(&self.0.mail).detached = true;
    }

    pub(crate) fn is_detached(&self) -> bool {
        lock(&self.0.mail).detached
    }

    pub(crate) fn is_handed_over(&self) -> bool {
        self.phase() == Phase::Cancelled && !lock(&self.0.mail).unwanted
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn advance(&self, to: Phase) {
        self.0.phase.send_modify(|phase| *phase = to.max(*phase));
    }

    pub(crate) fn phase(&self) -> Phase {
        *self.0.phase.borrow()
    }

    pub(crate) async fn reached(&self, wanted: Phase) {
        let _ = self.0.phase.subscribe().wait_for(|phase| *phase >= wanted).await;
    }

    /// Acts on a signal from the session's inbox.
    pub(crate) fn receive(&self, signal: Signal) {
        match signal {
            Signal::Steer(text) => {
                if let Err(error) = self.steer(text) {
                    tracing::warn!("a clarification was dropped: {error}");
                }
            }
            Signal::Cancel => self.cancel(),
            Signal::Stop => self.stop(),
            Signal::Decide(_) | Signal::Allow(_) => {
                lock(&self.0.mail).answers.push(signal);
                self.0.answered.notify_one();
            }
            _ => {}
        }
    }

    /// Counts the clarifications that a resumed turn has had in earlier runs.
    pub(crate) fn count_earlier(&self, clarifications: u32) {
        lock(&self.0.mail).accepted += clarifications;
    }

    /// Returns the oldest clarification that plugins have yet to see.
    pub(crate) fn unchecked(&self) -> Option<String> {
        lock(&self.0.mail).unchecked.front().cloned()
    }

    /// Replaces that clarification by what plugins have made of it.
    pub(crate) fn checked(&self, text: Option<String>) {
        let mut mail = lock(&self.0.mail);
        mail.unchecked.pop_front();
        mail.clarifications.extend(text);
    }

    pub(crate) fn is_steered(&self) -> bool {
        !lock(&self.0.mail).clarifications.is_empty()
    }

    pub(crate) fn take_clarifications(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0.mail).clarifications)
    }

    /// Waits until there may be answers to take.
    pub(crate) async fn answered(&self) {
        self.0.answered.notified().await;
    }

    pub(crate) fn take_answers(&self) -> Vec<Signal> {
        std::mem::take(&mut lock(&self.0.mail).answers)
    }

    /// Accepts clarifications again, for one more turn of the same run.
    pub(crate) fn unseal(&self) {
        lock(&self.0.mail).sealed = false;
    }

    /// Accepts no more clarifications, unless one waits. Returns whether it did so.
    pub(crate) fn try_seal(&self) -> bool {
        let mut mail = lock(&self.0.mail);
        mail.sealed = mail.unchecked.is_empty() && mail.clarifications.is_empty();
        mail.sealed
    }
}
