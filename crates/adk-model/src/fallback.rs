//! Other models, for when the first one fails.

use std::{fmt, sync::Arc};

use adk_core::{
    Model, ModelError, ModelRequest, Part, async_trait,
    model::{ModelEvent, ModelStream, Refused, Settings, Ticket, admit},
};
use futures_util::{StreamExt, stream};

/// Asks the next model when one fails, even in the middle of a reply, whose deltas it retracts.
///
/// Each request starts with the first model. Each model is held to its own input limit, and the
/// response names the one that answered. Errors that the runner can put right, such as an overflow,
/// are returned at once.
///
/// ```
/// use adk_model::{Fallback, Route};
///
/// let large = Route::local("http://127.0.0.1:8080/v1", "large").build()?;
/// let small = Route::local("http://127.0.0.1:8081/v1", "small").build()?;
/// let model = Fallback::new(large).or(small);
/// # Ok::<(), adk_core::ModelError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Fallback(Vec<Candidate>);

#[derive(Clone)]
struct Candidate {
    model: Arc<dyn Model>,
    settings: Option<Settings>,
}

impl Fallback {
    /// Starts with the model that is preferred.
    pub fn new(model: impl Model + 'static) -> Self {
        Self(Vec::new()).or(model)
    }

    /// Adds a model to ask when those before it have failed.
    pub fn or(mut self, model: impl Model + 'static) -> Self {
        self.0.push(Candidate { model: Arc::new(model), settings: None });
        self
    }

    /// Adds a model that samples with settings of its own. The request's stop texts and response
    /// schema still apply.
    pub fn or_with(mut self, model: impl Model + 'static, settings: Settings) -> Self {
        self.0.push(Candidate { model: Arc::new(model), settings: Some(settings) });
        self
    }
}

impl Candidate {
    async fn start(&self, mut request: ModelRequest) -> Result<(Ticket, ModelStream), ModelError> {
        if let Some(own) = &self.settings {
            let asked = std::mem::replace(&mut request.settings, own.clone());
            request.settings.stop = asked.stop;
            request.settings.response_schema = asked.response_schema;
        }
        let ticket = admit(&*self.model, &mut request).await?;
        Ok((ticket, self.model.stream(request)))
    }
}

/// One request on its way through the models.
struct Attempts {
    candidates: Vec<Candidate>,
    request: ModelRequest,
    current: usize,
    open: Option<(Ticket, ModelStream)>,
    has_shown: bool,
    /// The first refusal. If no model answers, the runner may still get past this one.
    refusal: Option<ModelError>,
}

impl Attempts {
    async fn next(&mut self) -> Result<ModelEvent, ModelError> {
        loop {
            let mut error = match self.next_of_current().await {
                Ok(event) => return Ok(event),
                Err(error) => error,
            };
            // The first model may take the pictures once it is back, so the runner has to make sure.
            if let ModelError::Status { refused: Some(what @ Refused::Pictures), .. } = &mut error
                && self.current > 0
            {
                *what = Refused::Unknown;
            }
            if is_for_the_runner(&error, &self.request) {
                return Err(error);
            }
            let Some(next) = self.candidates.get(self.current + 1) else {
                return Err(self.refusal.take().unwrap_or(error));
            };
            tracing::warn!("asking {} instead: {error}", next.model.name());
            if matches!(error, ModelError::Status { refused: Some(_), .. }) {
                self.refusal.get_or_insert(error);
            }
            (self.current, self.open) = (self.current + 1, None);
            if std::mem::take(&mut self.has_shown) {
                return Ok(ModelEvent::Retracted);
            }
        }
    }

    async fn next_of_current(&mut self) -> Result<ModelEvent, ModelError> {
        let candidate = &self.candidates[self.current];
        let (ticket, events) = match &mut self.open {
            Some(open) => open,
            closed => closed.insert(candidate.start(self.request.clone()).await?),
        };
        let mut event = events.next().await.unwrap_or(Err(ModelError::Unfinished))?;
        if let ModelEvent::Done(response) = &mut event {
            response.admitted = Some(ticket.confirm(response)?);
            response.model.get_or_insert_with(|| candidate.model.name().into());
        }
        self.has_shown = true;
        Ok(event)
    }
}

fn is_for_the_runner(error: &ModelError, request: &ModelRequest) -> bool {
    match error {
        ModelError::ContextOverflow { .. }
        | ModelError::Preempted
        | ModelError::MalformedCall(_) => true,
        ModelError::Status { refused: Some(Refused::Reasoning), .. } => {
            let mut parts = request.messages.iter().flat_map(|message| message.parts());
            parts.any(|part| matches!(part, Part::Opaque(_)))
        }
        _ => false,
    }
}

/// It has no limit of its own, since it admits each request to each model that it asks.
#[async_trait]
impl Model for Fallback {
    fn name(&self) -> &str {
        self.0[0].model.name()
    }

    fn provider(&self) -> Option<&str> {
        self.0[0].model.provider()
    }

    fn accepts(&self, media_type: &str) -> bool {
        self.0[0].model.accepts(media_type)
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let candidates = self.0.clone();
        let attempts = Attempts {
            candidates,
            request,
            current: 0,
            open: None,
            has_shown: false,
            refusal: None,
        };
        let step = async |attempts: Option<Attempts>| {
            let mut attempts = attempts?;
            let event = attempts.next().await;
            let goes_on = !matches!(event, Ok(ModelEvent::Done(_)) | Err(_));
            Some((event, goes_on.then_some(attempts)))
        };
        stream::unfold(Some(attempts), step).fuse().boxed()
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        self.0[0].model.count_tokens(request).await
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError> {
        let mut first_error = None;
        for candidate in &self.0 {
            let mut request = request.clone();
            let choice = async {
                admit(&*candidate.model, &mut request).await?;
                candidate.model.choose(request, labels).await
            };
            match choice.await {
                settled @ (Ok(_) | Err(ModelError::Preempted)) => return settled,
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(ModelError::Unfinished))
    }
}

impl fmt::Debug for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|candidate| candidate.model.name()).collect();
        f.debug_tuple("Fallback").field(&names).finish()
    }
}
