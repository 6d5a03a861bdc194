//! Builds the model.

use std::{sync::Arc, time::Duration};

use adk_core::{
    Model,
    model::{Counting, Settings},
};
use adk_model::{Retry, Route};
use adk_runner::policy::Leased;

use super::{Setup, secret};
use crate::{
    config::{Admission, Client},
    failure::Failure,
};

/// The temperature of the chat routes, whose servers' own defaults are too high for tool calls.
const CHAT_TEMPERATURE: f64 = 0.4;

impl Setup {
    fn base_url(&self) -> Option<&String> {
        self.flags.base_url.as_ref().or(self.config.model.base_url.as_ref())
    }

    pub(super) fn model_name(&self) -> Option<&str> {
        self.flags.model.as_deref().or(self.config.model.name.as_deref())
    }

    pub(crate) fn client(&self) -> Client {
        let overridden =
            |client: &Client| *client == Client::Embedded && self.flags.base_url.is_some();
        let chosen = self.flags.client.or(self.config.model.client.filter(|c| !overridden(c)));
        chosen.unwrap_or(if self.base_url().is_some() { Client::Local } else { Client::Embedded })
    }

    pub(crate) fn model(&self) -> Result<Arc<dyn Model>, Failure> {
        let model: Arc<dyn Model> = match self.client() {
            #[cfg(feature = "embedded")]
            Client::Embedded => Arc::new(self.embedded()?),
            #[cfg(not(feature = "embedded"))]
            Client::Embedded => {
                let why = "this build has no embedded model; name a server with --base-url";
                return Err(Failure::usage(why));
            }
            client => match (self.route(client)?, self.config.model.retries) {
                (route, 0) => Arc::new(route),
                (route, retries) => Arc::new(Retry::new(route, retries)),
            },
        };
        Ok(match self.config.model.slots {
            Some(slots) => Arc::new(Leased::new(model, slots)),
            None => model,
        })
    }

    fn route(&self, client: Client) -> Result<Route, Failure> {
        let (config, url) = (&self.config.model, self.base_url());
        let name = self.model_name().unwrap_or_default();
        let no_url =
            || Failure::usage("this client needs a server; give --base-url or model.base_url");
        let (mut route, own_key) = match client {
            Client::Anthropic => (Route::anthropic(name), Some("ANTHROPIC_API_KEY")),
            Client::Gemini => (Route::gemini(name), Some("GEMINI_API_KEY")),
            Client::Litellm => (Route::litellm(url.ok_or_else(no_url)?, name), None),
            _ => (Route::local(url.ok_or_else(no_url)?, name), None),
        };
        // A provider's usual variable is sent to that provider only.
        let own_key = own_key.filter(|_| url.is_none());
        let set =
            |variable: &str| std::env::var(variable).ok().filter(|key| !key.trim().is_empty());
        let key = match &config.api_key_env {
            Some(variable) => Some(secret("model.api_key_env", variable)?),
            None => set("ADK_API_KEY").or_else(|| set(own_key?)),
        };
        match (key, own_key) {
            (Some(key), _) => route = route.api_key(key),
            (None, Some(variable)) => {
                return Err(Failure::usage(format!("this client needs a key; set {variable}")));
            }
            (None, None) => {}
        }
        if let Some(url) = url {
            route = route.base_url(url);
        }
        route = match config.admission {
            Admission::Auto => route,
            Admission::Acknowledged => route.admission(Counting::Acknowledged),
            Admission::Counted => route.admission(Counting::Counted),
            Admission::Estimated => route.admission(Counting::Estimated),
        };
        if let Some(limit) = config.input_token_limit {
            route = route.input_token_limit(limit.get());
        }
        if let Some(tokens) = config.max_output_tokens {
            route = route.output_reserve(tokens.get());
        }
        if let Some(ms) = config.idle_timeout_ms {
            route = route.idle_timeout(Duration::from_millis(ms.get()));
        }
        route = config.headers.iter().fold(route, |route, (name, value)| route.header(name, value));
        let extra = config.extra_body.clone().into_iter();
        Ok(extra.fold(route, |route, (field, value)| route.extra_body(field, value)).build()?)
    }

    pub(crate) fn settings(&self) -> Result<Settings, Failure> {
        let config = &self.config.model;
        // Reasoning models refuse any temperature but their own.
        let chat = matches!(self.client(), Client::Local | Client::Litellm);
        let usual = (chat && config.reasoning_effort.is_none()).then_some(CHAT_TEMPERATURE);
        let mut settings = Settings::default();
        settings.temperature = self.flags.temperature.or(config.temperature).or(usual);
        settings.top_p = config.top_p;
        settings.seed = config.seed;
        settings.max_output_tokens = config.max_output_tokens.map(Into::into);
        settings.reasoning_effort.clone_from(&config.reasoning_effort);
        for (name, value, most) in
            [("the temperature", settings.temperature, 2.0), ("top_p", settings.top_p, 1.0)]
        {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                return Err(Failure::usage(format!(
                    "{name} must be from 0 to {most}, not {value}"
                )));
            }
        }
        Ok(settings)
    }
}
