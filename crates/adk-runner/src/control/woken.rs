//! Keeps a rare event from costing anything while it does not come.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

/// Wakes a task, and remembers on whose behalf.
struct Relay {
    is_woken: AtomicBool,
    task: Waker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

/// Polls `future` only when it has asked for that, and not whenever its task runs.
///
/// A run's task wakes for each delta. Polling its inbox or its cancellation would take a lock each time.
pub(crate) async fn when_woken<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let mut latest: Option<Arc<Relay>> = None;
    poll_fn(|context| {
        if let Some(relay) = &latest
            && relay.task.will_wake(context.waker())
            && !relay.is_woken.load(Ordering::Acquire)
        {
            return Poll::Pending;
        }
        let relay = Arc::new(Relay { is_woken: false.into(), task: context.waker().clone() });
        latest = Some(relay.clone());
        future.as_mut().poll(&mut Context::from_waker(&relay.into()))
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn a_future_is_polled_again_only_when_woken_or_moved_to_another_task() {
        let ((send, mut receive), polls) = (oneshot::channel(), Cell::new(0));
        let mut future = pin!(when_woken(poll_fn(|context| {
            polls.set(polls.get() + 1);
            receive.poll_unpin(context)
        })));
        let tasks = [(); 2]
            .map(|()| Arc::new(Relay { is_woken: false.into(), task: Waker::noop().clone() }));
        let wakers = tasks.clone().map(Waker::from);
        let mut poll = |task: usize| future.poll_unpin(&mut Context::from_waker(&wakers[task]));

        assert_eq!([poll(0), poll(0), poll(1), poll(1)], [const { Poll::Pending }; 4]);
        assert_eq!(polls.get(), 2);
        send.send(7).unwrap();
        assert_eq!(tasks.map(|task| task.is_woken.load(Ordering::Acquire)), [false, true]);
        assert_eq!(poll(1), Poll::Ready(Ok(7)));
    }
}
