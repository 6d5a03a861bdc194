//! The queue between a run and its reader. The run never waits for the reader.

use std::{
    collections::VecDeque,
    sync::Mutex,
    task::{Context, Poll, Waker},
};

use adk_core::{EventKind, model::Delta};
use adk_internal::lock;
use tokio::sync::watch;

use super::{Feed, RunEvent};
use crate::error::RunError;

/// Once a reader is this far behind, neighbouring deltas are joined and progress is dropped. So the
/// queue never holds more than the turn's own text and events, however slow the reader is.
const JOIN_AFTER: usize = 256;

#[derive(Default)]
pub(crate) struct Outbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    events: VecDeque<RunEvent>,
    /// The run's ending. It is held back until the session is free, so that a reader who sees it
    /// can start the next turn at once.
    ending: Option<RunEvent>,
    error: Option<RunError>,
    closed: bool,
    reader: Option<Waker>,
    feed: Option<watch::Sender<Feed>>,
}

impl Outbox {
    pub(super) fn copy_to(&self, feed: watch::Sender<Feed>) {
        lock(&self.0).feed = Some(feed);
    }

    pub(crate) fn send(&self, event: RunEvent) {
        let mut queue = lock(&self.0);
        // The ending stays the last event, even if a plugin has changed the state after it.
        let is_state = matches!(&event, RunEvent::Event(it) if it.kind == EventKind::State);
        if is_state && queue.ending.is_some() {
            return;
        }
        // Followers too hear of the ending only when the session is free.
        if let Some(feed) = queue.feed.as_ref().filter(|_| event.outcome().is_none()) {
            feed.send_modify(|feed| feed.add(&event));
        }
        let behind = queue.events.len() >= JOIN_AFTER;
        if behind && matches!(event, RunEvent::Progress { .. }) {
            return;
        }
        if event.outcome().is_some() {
            queue.ending = Some(event);
        } else if !(behind && queue.events.back_mut().is_some_and(|last| join(last, &event))) {
            // An ending that other events follow was that of an earlier, abandoned turn.
            queue.ending = None;
            queue.events.push_back(event);
            queue.reader.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Ends the stream. Only the first call counts.
    pub(crate) fn close(&self, error: Option<RunError>) {
        let queue = &mut *lock(&self.0);
        if !std::mem::replace(&mut queue.closed, true) {
            queue.events.extend(queue.ending.take());
            queue.error = error;
            queue.reader.take().into_iter().for_each(Waker::wake);
        }
    }

    pub(crate) fn poll(&self, cx: &Context<'_>) -> Poll<Option<Result<RunEvent, RunError>>> {
        let mut queue = lock(&self.0);
        match queue.events.pop_front() {
            Some(event) => Poll::Ready(Some(Ok(event))),
            None if queue.closed => Poll::Ready(queue.error.take().map(Err)),
            None => {
                queue.reader = Some(cx.waker().clone());
                Poll::Pending
            }
        }
    }
}

fn join(last: &mut RunEvent, next: &RunEvent) -> bool {
    let (RunEvent::Delta { branch, delta }, RunEvent::Delta { branch: same, delta: more }) =
        (last, next)
    else {
        return false;
    };
    match (delta, more) {
        (Delta::Text(text), Delta::Text(more))
        | (Delta::Reasoning(text), Delta::Reasoning(more))
        | (Delta::Call(text), Delta::Call(more))
            if branch == same =>
        {
            text.push_str(more);
            true
        }
        _ => false,
    }
}
