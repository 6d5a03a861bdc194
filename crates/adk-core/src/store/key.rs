//! How sessions are named and listed.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Outline, StoreError};

/// The name of a session. Each part is any text of 1 to 256 bytes without control characters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionKey {
    /// The application.
    pub app: String,
    /// The user within the application.
    pub user: String,
    /// The session among the user's.
    pub id: String,
}

impl SessionKey {
    /// Makes a key.
    pub fn new(app: impl Into<String>, user: impl Into<String>, id: impl Into<String>) -> Self {
        Self { app: app.into(), user: user.into(), id: id.into() }
    }

    /// Refuses a key with an unusable part. Stores call this before they make a session.
    pub fn check(&self) -> Result<(), StoreError> {
        for (name, part) in [("app", &self.app), ("user", &self.user), ("session id", &self.id)] {
            if !(1..=256).contains(&part.len()) || part.contains(char::is_control) {
                return Err(StoreError::Invalid(format!(
                    "the {name} must have 1 to 256 bytes and no control characters"
                )));
            }
        }
        Ok(())
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "session {:?} (app {:?}, user {:?})", self.id, self.app, self.user)
    }
}

/// A summary of one session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its name.
    #[serde(flatten)]
    pub key: SessionKey,
    /// A random id that it gets when it is made. Caches are kept under this, not under the name.
    pub uid: String,
    /// The number of events, which is also the position of the last.
    pub events: u64,
    /// When it last changed, in milliseconds since the Unix epoch.
    pub updated_ms: u64,
    /// The idempotency keys that calls had before the session was imported, by the call's id.
    #[serde(skip)]
    pub imported_keys: BTreeMap<String, String>,
    /// How it stands, if the store keeps that. A listing may find it behind the log, and a writer
    /// never does.
    #[serde(skip)]
    pub outline: Outline,
}

impl SessionInfo {
    /// Describes a session that is made now.
    pub fn new(key: SessionKey) -> Self {
        let (uid, updated_ms) = (adk_internal::random_id(), adk_internal::now_ms());
        let (imported_keys, outline) = Default::default();
        Self { key, uid, events: 0, updated_ms, imported_keys, outline }
    }

    /// Returns the idempotency key of the effect whose first attempt is the call with this id.
    ///
    /// A call that was imported keeps its key. Any other gets one that no copy of the session gives.
    pub fn idempotency_key(&self, first_attempt: &str) -> String {
        match self.imported_keys.get(first_attempt) {
            Some(key) => key.clone(),
            None => format!("{}-{first_attempt}", self.uid),
        }
    }
}

/// Which sessions to list. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionFilter {
    /// Only this application's.
    pub app: Option<String>,
    /// Only this user's.
    pub user: Option<String>,
    /// Only those with this id.
    pub id: Option<String>,
}

impl SessionFilter {
    /// Makes the filter that lets one session through.
    pub fn only(key: &SessionKey) -> Self {
        let SessionKey { app, user, id } = key.clone();
        Self { app: Some(app), user: Some(user), id: Some(id) }
    }

    /// Tells whether the filter lets a session through.
    pub fn matches(&self, key: &SessionKey) -> bool {
        [(&self.app, &key.app), (&self.user, &key.user), (&self.id, &key.id)]
            .iter()
            .all(|(wanted, part)| wanted.as_ref().is_none_or(|wanted| wanted == *part))
    }
}
