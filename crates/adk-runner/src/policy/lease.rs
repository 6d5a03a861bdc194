//! Shares a model that serves only so many requests at once.

use std::{
    fmt,
    num::NonZeroUsize,
    sync::{Arc, Mutex},
};

use adk_core::{
    Model, ModelError, ModelRequest, async_trait,
    model::{Admission, ModelEvent, ModelStream, Priority},
};
use adk_internal::lock;
use futures_util::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

/// A model with a set number of slots. Give a clone to each agent that shares it.
///
/// A slot is held for one response and never during a tool, so delegation cannot deadlock.
/// Foreground requests go first, and take the slot of a background request if none is free. That
/// one ends in [`ModelError::Preempted`], and its run queues the step again.
#[derive(Clone)]
pub struct Leased {
    model: Arc<dyn Model>,
    slots: Arc<Slots>,
}

struct Slots {
    free: Arc<Semaphore>,
    foreground_waiting: watch::Sender<usize>,
    /// A way to preempt each background holder, oldest first.
    background: Mutex<Vec<oneshot::Sender<()>>>,
}

struct Lease {
    _slot: Option<OwnedSemaphorePermit>,
    preempted: Option<oneshot::Receiver<()>>,
}

impl Leased {
    /// Wraps a model that serves `slots` requests at once.
    pub fn new(model: impl Model + 'static, slots: NonZeroUsize) -> Self {
        let slots = Slots {
            free: Arc::new(Semaphore::new(slots.get().min(Semaphore::MAX_PERMITS))),
            foreground_waiting: watch::Sender::new(0),
            background: Mutex::default(),
        };
        Self { model: Arc::new(model), slots: Arc::new(slots) }
    }
}

impl Slots {
    async fn lease(&self, priority: Priority) -> Lease {
        match priority {
            Priority::Background => self.background().await,
            _ => self.foreground().await,
        }
    }

    async fn foreground(&self) -> Lease {
        struct Waiting<'a>(&'a watch::Sender<usize>);

        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }

        if let Ok(slot) = self.free.clone().try_acquire_owned() {
            return Lease { _slot: Some(slot), preempted: None };
        }
        self.foreground_waiting.send_modify(|count| *count += 1);
        let _waiting = Waiting(&self.foreground_waiting);
        // The newest holder has the least work to lose.
        std::iter::from_fn(|| lock(&self.background).pop()).any(|holder| holder.send(()).is_ok());
        Lease { _slot: self.free.clone().acquire_owned().await.ok(), preempted: None }
    }

    async fn background(&self) -> Lease {
        let mut waiting = self.foreground_waiting.subscribe();
        loop {
            let _ = waiting.wait_for(|count| *count == 0).await;
            // Leaving the queue lets the foreground request that came later go first.
            let slot = tokio::select! {
                biased;
                _ = waiting.wait_for(|count| *count > 0) => continue,
                slot = self.free.clone().acquire_owned() => slot.ok(),
            };
            let mut holders = lock(&self.background);
            if *self.foreground_waiting.borrow() == 0 {
                let (preempt, preempted) = oneshot::channel();
                holders.retain(|holder| !holder.is_closed());
                holders.push(preempt);
                return Lease { _slot: slot, preempted: Some(preempted) };
            }
        }
    }
}

impl Lease {
    async fn hold<T>(&mut self, work: impl Future<Output = T>) -> Result<T, ModelError> {
        let Some(preempted) = &mut self.preempted else { return Ok(work.await) };
        tokio::select! {
            biased;
            _ = preempted => Err(ModelError::Preempted),
            done = work => Ok(done),
        }
    }
}

#[async_trait]
impl Model for Leased {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn provider(&self) -> Option<&str> {
        self.model.provider()
    }

    fn accepts(&self, media_type: &str) -> bool {
        self.model.accepts(media_type)
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let Self { model, slots } = self.clone();
        let start = async move {
            let lease = slots.lease(request.priority).await;
            // The stream is dropped before the lease, so the server's slot is free first.
            stream::unfold(Some((model.stream(request), lease)), |held| async {
                let mut held = held?;
                let event = held.1.hold(held.0.next()).await.unwrap_or_else(|e| Some(Err(e)))?;
                let more = matches!(event, Ok(ModelEvent::Delta(_) | ModelEvent::Retracted));
                Some((event, more.then_some(held)))
            })
        };
        stream::once(start).flatten().boxed()
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        self.model.admission().await
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        self.model.count_tokens(request).await
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError> {
        let mut lease = self.slots.lease(request.priority).await;
        lease.hold(self.model.choose(request, labels)).await?
    }
}

impl fmt::Debug for Leased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leased").field("model", &self.name()).finish_non_exhaustive()
    }
}
