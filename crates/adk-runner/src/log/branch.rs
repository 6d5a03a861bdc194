//! The part of an open log that one agent works on.

use std::sync::Arc;

use adk_core::{Event, EventKind};

use super::{Log, Progress, Transcript};

/// The session's own thread of the log, or that of a delegated Task.
#[derive(Clone, Copy)]
pub(crate) struct Branch<'a> {
    pub(crate) log: &'a Log,
    /// The id of the call that delegated, if any did.
    pub(crate) id: Option<&'a str>,
}

impl Branch<'_> {
    pub(crate) fn push(&self, kind: EventKind) -> Arc<Event> {
        self.log.push(self.id, kind)
    }

    pub(crate) fn progress<T>(&self, read: impl FnOnce(&Progress) -> T) -> T {
        self.log.view(|view| read(&view.thread(self.id).turn))
    }

    pub(crate) fn transcript<T>(&self, read: impl FnOnce(&Transcript) -> T) -> T {
        self.log.view(|view| read(&view.thread(self.id).transcript))
    }
}
