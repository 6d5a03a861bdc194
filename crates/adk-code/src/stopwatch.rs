//! The clock of a call's deadline, which stands while the code waits for a tool.

use std::{future::poll_fn, pin::pin, sync::Mutex, task::Poll, time::Duration};

use adk_internal::lock;
use tokio::time::{Instant, sleep};

/// Measures the time during which no tool call is in flight.
pub(crate) struct Stopwatch(Mutex<Reading>);

struct Reading {
    counted: Duration,
    since: Instant,
    pauses: usize,
}

pub(crate) struct Pause<'a>(&'a Stopwatch);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(Mutex::new(Reading { counted: Duration::ZERO, since: Instant::now(), pauses: 0 }))
    }

    pub(crate) fn pause(&self) -> Pause<'_> {
        self.update(1);
        Pause(self)
    }

    /// Changes the number of pauses, and returns the time counted so far.
    fn update(&self, pauses: isize) -> Duration {
        let (mut reading, now) = (lock(&self.0), Instant::now());
        if reading.pauses == 0 {
            let more = now - reading.since;
            reading.counted += more;
        }
        reading.since = now;
        reading.pauses = reading.pauses.saturating_add_signed(pauses);
        reading.counted
    }

    /// Runs `work`, and drops it when the stopwatch reaches `limit`.
    pub(crate) async fn limit<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut work = pin!(work);
        let mut expiry = pin!(async {
            while let Some(left) = limit.checked_sub(self.update(0)).filter(|left| !left.is_zero())
            {
                sleep(left).await;
            }
        });
        poll_fn(|waker| match work.as_mut().poll(waker) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending => expiry.as_mut().poll(waker).map(|()| None),
        })
        .await
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.update(-1);
    }
}
