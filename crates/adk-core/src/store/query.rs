//! Which events to read.

use crate::event::Topic;

/// Which events of a session to read. They come oldest first, unless asked otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// Which kind of events.
    pub select: Select,
    /// Only those whose position is above this.
    pub after: u64,
    /// At most this many.
    pub limit: usize,
    /// Whether to start from the end of the log.
    pub newest_first: bool,
}

/// Which kind of events a [`Query`] reads. A store must honour every case, so none will be added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Select {
    /// Every event.
    All,
    /// Every event but the private records of tools.
    Public,
    /// The events of one topic. A store finds them without reading the others.
    Topic(Topic),
}

impl Query {
    fn new(select: Select) -> Self {
        Self { select, after: 0, limit: usize::MAX, newest_first: false }
    }

    /// Reads every event.
    pub fn all() -> Self {
        Self::new(Select::All)
    }

    /// Reads every event but the private records of tools.
    pub fn public() -> Self {
        Self::new(Select::Public)
    }

    /// Reads the events of one topic.
    pub fn topic(topic: Topic) -> Self {
        Self::new(Select::Topic(topic))
    }

    /// Skips the events up to and including position `seq`.
    pub fn after(self, seq: u64) -> Self {
        Self { after: seq, ..self }
    }

    /// Reads at most `limit` events.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Starts from the end of the log.
    pub fn newest_first(self) -> Self {
        Self { newest_first: true, ..self }
    }
}
