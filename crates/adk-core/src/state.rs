//! Key-value state and its scopes.

use std::collections::BTreeMap;

use serde_json::Value;

/// Values by key. A key's prefix gives its [`Scope`], and the last write of a key wins.
pub type State = BTreeMap<String, Value>;

/// Who shares a key of [`State`]. A store must honour every case, so none will be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// No prefix: one session.
    Session,
    /// `user:`: every session of one user in one app.
    User,
    /// `app:`: every session of one app.
    App,
    /// `temp:`: one run in one process. It is never stored.
    Temp,
}

impl Scope {
    /// Returns the scope that the prefix of `key` names.
    pub fn of(key: &str) -> Self {
        match key.split_once(':') {
            Some(("user", _)) => Self::User,
            Some(("app", _)) => Self::App,
            Some(("temp", _)) => Self::Temp,
            _ => Self::Session,
        }
    }
}
