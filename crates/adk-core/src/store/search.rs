//! What to look for in the text of sessions, and what is found.

use serde::{Deserialize, Serialize};

use super::{SessionFilter, SessionKey};
use crate::{Event, EventKind, Role};

/// What to look for. It covers every app and user until it is narrowed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Search {
    /// The words, as plain text. No character has a special meaning.
    pub query: String,
    /// Which sessions to look in.
    pub filter: SessionFilter,
    /// At most this many hits.
    pub limit: usize,
    /// A session, and the position from which its messages are no hits.
    pub skip: Option<(SessionKey, u64)>,
}

impl Search {
    /// The highest limit. A higher one is [`StoreError::Invalid`](super::StoreError::Invalid).
    pub const MAX_LIMIT: usize = 1_000;

    /// Looks for the ten best hits.
    pub fn new(query: impl Into<String>) -> Self {
        Self { query: query.into(), filter: SessionFilter::default(), limit: 10, skip: None }
    }

    /// Looks only in this app's sessions.
    pub fn app(mut self, app: impl Into<String>) -> Self {
        self.filter.app = Some(app.into());
        self
    }

    /// Looks only in this user's sessions.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.filter.user = Some(user.into());
        self
    }

    /// Looks only in sessions with this id.
    pub fn session(mut self, id: impl Into<String>) -> Self {
        self.filter.id = Some(id.into());
        self
    }

    /// Returns at most `limit` hits.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Leaves out a session's messages from position `seq` on, such as those that a model can see.
    pub fn skip(self, session: SessionKey, seq: u64) -> Self {
        Self { skip: Some((session, seq)), ..self }
    }
}

/// A message that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hit {
    /// The session's app.
    pub app: String,
    /// The session's user.
    pub user: String,
    /// The session's id.
    pub session: String,
    /// The position of the message's event in the log.
    pub seq: u64,
    /// When it was said, in milliseconds since the Unix epoch.
    pub time_ms: u64,
    /// Who said it.
    pub role: Role,
    /// The message or, of one that is longer than 2,000 bytes, the passage that fits best.
    pub text: String,
    /// How well it fits, compared with the other hits of the same search. More is better.
    pub score: f64,
}

impl Hit {
    /// Makes a hit on some of an event's text.
    pub fn new(session: SessionKey, event: &Event, text: impl Into<String>, score: f64) -> Self {
        let SessionKey { app, user, id: session } = session;
        let is_reply = matches!(event.kind, EventKind::Reply(_));
        let role = if is_reply { Role::Assistant } else { Role::User };
        let (seq, time_ms, text) = (event.seq, event.time_ms, text.into());
        Self { app, user, session, seq, time_ms, role, text, score }
    }
}
