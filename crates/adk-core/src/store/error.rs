//! Why a store could not do what it was asked.

use super::{SessionKey, Signal};

const UNREADABLE: &str = "this version cannot read";

/// Why a store could not do what it was asked. Each message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The session has another writer.
    #[error("{0} is in use by another run; wait for it to end, or use another session")]
    Conflict(SessionKey),
    /// The session does not exist.
    #[error("{0} does not exist")]
    NotFound(SessionKey),
    /// The session has no writer to receive a signal.
    #[error("{0} has no run in progress")]
    Idle(SessionKey),
    /// The request breaks a rule or a limit of the store.
    #[error("{0}")]
    Invalid(String),
    /// The database or the session is not ours, is from a newer version, or is damaged. It was not changed.
    #[error("{0}")]
    Incompatible(String),
    /// There is no room for the write. What was committed before is intact.
    #[error("{0}")]
    Full(String),
    /// The database cannot be reached, read or written.
    #[error("{0}")]
    Unavailable(String),
}

impl StoreError {
    /// The error of an append that does not continue the log.
    pub fn gap(expected: u64, found: u64) -> Self {
        Self::Invalid(format!("the log continues at position {expected}, not {found}"))
    }

    pub(crate) fn unreadable_session(key: &SessionKey, seq: u64, reason: &str, fix: &str) -> Self {
        Self::Incompatible(format!(
            "{UNREADABLE} event {seq} of {key}, and so cannot continue it: {reason}; {fix}, or \
             start another session"
        ))
    }

    /// Tells whether an event stopped one session. The message then names no file and no host.
    #[doc(hidden)]
    pub fn is_unreadable_session(&self) -> bool {
        matches!(self, Self::Incompatible(why) if why.starts_with(UNREADABLE))
    }

    /// The error of saving a file in a store that keeps none. Return exactly this one: the runner
    /// then keeps an attached picture in the message itself.
    pub fn keeps_no_files() -> Self {
        Self::Invalid("this session store does not keep files".into())
    }

    /// The error of a post to an inbox that is full.
    pub fn inbox_full(key: &SessionKey) -> Self {
        Self::Invalid(format!("{key} already has {} unread signals", Signal::INBOX_LIMIT))
    }
}
