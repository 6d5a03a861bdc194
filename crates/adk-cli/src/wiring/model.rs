//! Builds the models.

use std::{collections::HashMap, sync::Arc, time::Duration};

use adk_core::{Model, model::Counting};
use adk_model::{Fallback, Preset, Prices, Retry, Route, RouteBuilder};
use adk_runner::policy::Leased;

use super::{Choice, Setup, secret};
use crate::{
    config::{Admission, Client},
    failure::Failure,
};

/// Builds each table's model once, so that all who name it share its slots and its connections.
pub(crate) struct Models<'a> {
    setup: &'a Setup,
    built: HashMap<String, Arc<dyn Model>>,
}

impl<'a> Models<'a> {
    pub(crate) fn new(setup: &'a Setup) -> Self {
        Self { setup, built: HashMap::new() }
    }

    /// Returns a model with those that it falls back on. Their own lists are not followed.
    pub(super) fn with_fallback(&mut self, choice: &Choice) -> Result<Arc<dyn Model>, Failure> {
        let first = self.alone(choice)?;
        if choice.config.fallback.is_empty() {
            return Ok(first);
        }
        let mut chain = Fallback::new(first);
        for name in &choice.config.fallback {
            let next = self.setup.choice(&format!("{}.fallback", choice.table), name)?;
            chain = chain.or_with(self.alone(&next)?, next.settings()?);
        }
        Ok(Arc::new(chain))
    }

    pub(crate) fn alone(&mut self, choice: &Choice) -> Result<Arc<dyn Model>, Failure> {
        if let Some(model) = self.built.get(&choice.table) {
            return Ok(model.clone());
        }
        let mut model = self.build(choice).map_err(|mut failure| {
            if !choice.is_main {
                failure.message = format!("in [{}]: {}", choice.table, failure.message);
            }
            failure
        })?;
        if let Some(slots) = choice.config.slots {
            model = Arc::new(Leased::new(model, slots));
        }
        self.built.insert(choice.table.clone(), model.clone());
        Ok(model)
    }

    fn build(&self, choice: &Choice) -> Result<Arc<dyn Model>, Failure> {
        if choice.client == Client::Embedded {
            #[cfg(feature = "embedded")]
            return Ok(Arc::new(self.setup.embedded(choice)?));
            #[cfg(not(feature = "embedded"))]
            return Err(Failure::usage(
                "this build has no embedded model; name a server with --base-url",
            ));
        }
        let route = tune(connect(choice)?, choice).build()?;
        Ok(match choice.config.retries.or(preset(choice.client).map(Preset::retries)) {
            None | Some(0) => Arc::new(route),
            Some(retries) => Arc::new(Retry::new(route, retries)),
        })
    }
}

fn preset(client: Client) -> Option<Preset> {
    Some(match client {
        Client::Local | Client::Litellm | Client::Responses | Client::Embedded => return None,
        Client::Openai => Preset::OpenAi,
        Client::Azure => Preset::Azure,
        Client::Anthropic => Preset::Anthropic,
        Client::Gemini => Preset::Gemini,
        Client::Openrouter => Preset::OpenRouter,
        Client::Groq => Preset::Groq,
        Client::Deepseek => Preset::DeepSeek,
        Client::Mistral => Preset::Mistral,
        Client::Ollama => Preset::Ollama,
    })
}

/// Starts a route with its address and its key.
fn connect(choice: &Choice) -> Result<RouteBuilder, Failure> {
    let Choice { table, config, client, is_main } = choice;
    let name = config.name.as_deref().unwrap_or_default();
    let route = match (preset(*client), &config.base_url) {
        (Some(preset), None) => preset.route(name),
        (Some(preset), Some(url)) => preset.route(name).base_url(url),
        (None, None) => {
            let flag = if *is_main { "--base-url or " } else { "" };
            let why = format!("this client needs a server; give {flag}{table}.base_url");
            return Err(Failure::usage(why));
        }
        (None, Some(url)) if *client == Client::Litellm => Route::litellm(url, name),
        (None, Some(url)) if *client == Client::Responses => Route::responses(url, name),
        (None, Some(url)) => Route::local(url, name),
    };
    let key = match &config.api_key_env {
        Some(variable) => secret(&format!("{table}.api_key_env"), variable)?,
        // That key was meant for one server.
        None if *is_main && !has_a_key_of_its_own(choice) => {
            std::env::var("ADK_API_KEY").unwrap_or_default()
        }
        None => String::new(),
    };
    Ok(route.api_key(key).key_from_environment())
}

/// Choosing a hosted provider must not send it the key of some other server. Anthropic and Gemini
/// take `ADK_API_KEY` all the same, because configurations depend on that.
fn has_a_key_of_its_own(choice: &Choice) -> bool {
    choice.config.base_url.is_none()
        && !matches!(choice.client, Client::Anthropic | Client::Gemini | Client::Ollama)
}

fn tune(mut route: RouteBuilder, Choice { config, .. }: &Choice) -> RouteBuilder {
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
    if let Some(given) = config.prices {
        let prices = Prices::new(given.input, given.output)
            .cached(given.cached.unwrap_or(given.input))
            .cache_write(given.cache_write.unwrap_or(given.input));
        route = route.prices(prices);
    }
    for (name, value) in &config.headers {
        route = route.header(name, value);
    }
    for (field, value) in &config.extra_body {
        route = route.extra_body(field, value.clone());
    }
    route
}
