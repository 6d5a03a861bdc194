//! One model on one server.

use std::{fmt, sync::Arc};

use adk_core::{
    Model, ModelError, ModelRequest, async_trait,
    model::{Admission, ModelStream},
};
use serde_json::Map;
use tokio::sync::OnceCell;

use crate::{
    RouteBuilder,
    admission::{Policy, Resolved},
    exchange,
    http::Transport,
    wire::{Api, Wire, chat},
};

/// One model on one server. A clone shares its connections and what it learned of the server.
#[derive(Clone)]
pub struct Route(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) wire: Wire,
    pub(crate) transport: Transport,
    pub(crate) policy: Policy,
    pub(crate) resolved: OnceCell<Resolved>,
}

impl Route {
    /// Speaks chat completions, as llama-server, vLLM, Ollama, OpenAI and OpenRouter do.
    ///
    /// The URL usually ends in `/v1`. The name may be empty if the server has only one model.
    pub fn local(base_url: impl Into<String>, model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(Api::Local, base_url.into(), model.into())
    }

    /// Sends the requests of [`local`](Self::local) through a LiteLLM proxy.
    pub fn litellm(base_url: impl Into<String>, model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(Api::LiteLlm, base_url.into(), model.into())
    }

    /// Speaks Anthropic Messages, to Anthropic unless given a [URL](RouteBuilder::base_url).
    pub fn anthropic(model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(Api::Anthropic, "https://api.anthropic.com/v1".into(), model.into())
    }

    /// Speaks the Gemini API, to Google unless given a [URL](RouteBuilder::base_url).
    pub fn gemini(model: impl Into<String>) -> RouteBuilder {
        let base_url = "https://generativelanguage.googleapis.com/v1beta";
        RouteBuilder::new(Api::Gemini, base_url.into(), model.into())
    }

    pub(crate) fn new(wire: Wire, transport: Transport, policy: Policy) -> Self {
        Self(Arc::new(Parts { wire, transport, policy, resolved: OnceCell::new() }))
    }
}

#[async_trait]
impl Model for Route {
    fn name(&self) -> &str {
        if self.0.wire.model.is_empty() { "default" } else { &self.0.wire.model }
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        exchange::stream(self.clone(), request, Map::new())
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        Ok(self.resolved().await?.admission)
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        match self.resolved().await?.counter {
            Some(counter) => counter.count(self, request).await,
            None => Err(ModelError::Unsupported("counting tokens".into())),
        }
    }

    async fn choose(&self, request: ModelRequest, labels: &[&str]) -> Result<usize, ModelError> {
        let (request, constraint) = chat::choice(&self.0.wire, request, labels)?;
        let answer = exchange::respond(self.clone(), request, constraint).await?.message.text();
        labels.iter().position(|label| label.trim() == answer.trim()).ok_or_else(|| {
            let answer = self.0.transport.quote(&answer);
            ModelError::Protocol(format!(
                "the model answered {answer:?}, which is none of the labels {labels:?}; \
                 use single-token labels and a server that constrains its output"
            ))
        })
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("api", &self.0.wire.api)
            .field("base_url", &self.0.transport.endpoint.to_string())
            .field("model", &self.name())
            .finish_non_exhaustive()
    }
}
