//! How large a request may be, and how its size is known. The runner does the enforcing.

mod counter;
mod survey;

use adk_core::{
    Model, ModelError,
    model::{Admission, Counting},
};
use adk_internal::lock;

use self::survey::Survey;
use crate::{
    route::{Policy, Resolved, Route},
    wire::Host,
};

const LARGEST_DEFAULT_RESERVE: u64 = 8192;

impl Route {
    /// Asks the server once. A failure is not an answer, so the next step asks again.
    pub(crate) async fn resolved(&self) -> Result<Resolved, ModelError> {
        self.0.resolved.get_or_try_init(|| Box::pin(self.resolve())).await.copied()
    }

    /// Returns what the survey found, corrected by what the server has revealed since.
    pub(crate) async fn current_admission(&self) -> Result<Admission, ModelError> {
        let was_surveyed = self.0.resolved.initialized();
        let mut admission = self.resolved().await?.admission;
        let mut revealed = *lock(&self.0.revealed_context);
        // Ollama tells the context only of a model that is loaded.
        if was_surveyed
            && self.0.wire.host == Host::Ollama
            && admission.limit.or(revealed).is_none()
        {
            revealed = Survey::new(self).read_loaded_models().await?;
            *lock(&self.0.revealed_context) = revealed;
        }
        if let Some(context) = revealed
            && admission.limit.is_none_or(|limit| limit > context)
        {
            let reserve = self.0.policy.reserve.filter(|reserve| *reserve < context);
            admission.limit = Some(context - reserve.unwrap_or(default_reserve(context)));
        }
        Ok(admission)
    }

    async fn resolve(&self) -> Result<Resolved, ModelError> {
        let Policy { counting: asked, limit, .. } = self.0.policy;
        let mut survey = Survey::new(self);
        if asked.is_none() || limit.is_none() {
            survey.describe().await?;
        }
        let limit = match limit {
            Some(limit) => Some(limit),
            None => self.default_limit(&survey)?,
        };
        let acknowledges = survey.acknowledges && limit.is_some();
        let counter = match asked {
            None if !acknowledges => survey.find_counter(false).await?,
            Some(Counting::Counted) => survey.find_counter(true).await?,
            _ => None,
        };
        let counting = match asked {
            Some(Counting::Counted) if counter.is_none() => {
                return Err(survey.lacks("cannot count tokens", "choose auto or estimated"));
            }
            Some(Counting::Acknowledged) if limit.is_none() => {
                return Err(survey.lacks("does not tell its context", "set an input token limit"));
            }
            Some(counting) => counting,
            None if acknowledges => Counting::Acknowledged,
            None if counter.is_some() => Counting::Counted,
            None => Counting::Estimated,
        };
        let bound = limit.map_or("no known limit".into(), |n| format!("a limit of {n} tokens"));
        tracing::info!("admission for {} is {counting}, with {bound}", self.name());
        Ok(Resolved { admission: Admission::new(counting, limit), counter })
    }

    fn default_limit(&self, survey: &Survey<'_>) -> Result<Option<u64>, ModelError> {
        let Some(context) = survey.context else { return Ok(survey.input_limit) };
        let reserve = self.0.policy.reserve.unwrap_or(default_reserve(context));
        if reserve >= context {
            return Err(ModelError::Config(format!(
                "reserving {reserve} tokens for output leaves none of the model's context of \
                 {context} for input; reserve fewer, or give the model a larger context"
            )));
        }
        Ok(Some(context - reserve))
    }
}

fn default_reserve(context: u64) -> u64 {
    (context / 4).min(LARGEST_DEFAULT_RESERVE)
}
