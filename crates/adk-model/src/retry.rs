//! Retries, for those who ask for them.

use std::{fmt, sync::Arc, time::Duration};

use adk_core::{
    Model, ModelError, ModelRequest, async_trait,
    model::{Admission, ModelStream},
};
use futures_util::{StreamExt, TryStreamExt, stream};

const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Tries a model again after a 429, a 5xx or a failed connection.
///
/// A response is retried only before its first delta, so nothing is ever shown twice. The wait is
/// what the server asks for in `Retry-After`, and otherwise doubles each time, with jitter. If the
/// server asks for more than two minutes, its error is returned at once.
///
/// ```
/// use adk_model::{Retry, Route};
///
/// let model = Retry::new(Route::local("http://127.0.0.1:8080/v1", "smollm2").build()?, 3);
/// # Ok::<(), adk_core::ModelError>(())
/// ```
#[derive(Clone)]
pub struct Retry {
    model: Arc<dyn Model>,
    schedule: Schedule,
}

#[derive(Clone, Copy, Debug)]
struct Schedule {
    retries: u32,
    first: Duration,
}

impl Retry {
    /// Allows `retries` attempts after the first.
    pub fn new(model: impl Model + 'static, retries: u32) -> Self {
        let first = Duration::from_millis(500);
        Self { model: Arc::new(model), schedule: Schedule { retries, first } }
    }

    /// Sets the first wait. The default is half a second.
    #[must_use]
    pub fn first_wait(mut self, wait: Duration) -> Self {
        self.schedule.first = wait;
        self
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("retries", &self.schedule.retries).finish_non_exhaustive()
    }
}

impl Schedule {
    fn wait(self, error: &ModelError, retried: u32) -> Option<Duration> {
        match error {
            _ if retried >= self.retries => None,
            ModelError::Status { refused: Some(_), .. } => None,
            ModelError::Status { status: 429 | 500..=599, retry_after: Some(asked), .. } => {
                (*asked <= LONGEST_WAIT).then_some(*asked)
            }
            ModelError::Status { status: 429 | 500..=599, .. } | ModelError::Connection(_) => {
                let wait = self.first.saturating_mul(2u32.saturating_pow(retried));
                Some(wait.min(LONGEST_WAIT).mul_f64(0.75 + fastrand::f64() / 5.0))
            }
            _ => None,
        }
    }

    async fn run<T, F>(self, mut attempt: impl FnMut() -> F) -> Result<T, ModelError>
    where
        F: Future<Output = Result<T, ModelError>>,
    {
        let mut retried = 0;
        loop {
            let error = match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(wait) = self.wait(&error, retried) else { return Err(error) };
            retried += 1;
            tracing::warn!("retry {retried} of {} in {wait:.1?}: {error}", self.retries);
            tokio::time::sleep(wait).await;
        }
    }
}

#[async_trait]
impl Model for Retry {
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
        let model = self.model.clone();
        let started = self.schedule.run(move || {
            let mut events = model.stream(request.clone());
            async move {
                let first = events.next().await.unwrap_or(Err(ModelError::Unfinished))?;
                Ok(stream::iter([Ok(first)]).chain(events))
            }
        });
        stream::once(started).try_flatten().boxed()
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        self.schedule.run(|| self.model.admission()).await
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        self.schedule.run(|| self.model.count_tokens(request)).await
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError> {
        self.schedule.run(|| self.model.choose(request.clone(), labels)).await
    }
}
