//! One model on one server.

use std::{
    fmt,
    sync::{Arc, Mutex, Once},
};

use adk_core::{
    Model, ModelError, ModelRequest, async_trait,
    model::{Admission, ModelStream},
};
use serde_json::Map;
use tokio::sync::OnceCell;

use crate::{
    Preset, Prices, RouteBuilder,
    admission::{Policy, Resolved},
    exchange,
    http::Transport,
    wire::{
        Concessions, Wire,
        anthropic::Anthropic,
        chat::{self, Chat},
        gemini::Gemini,
        responses::Responses,
    },
};

/// One model on one server. A clone shares its connections and what it learned of the server.
#[derive(Clone)]
pub struct Route(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) wire: Wire,
    pub(crate) provider: &'static str,
    pub(crate) transport: Transport,
    pub(crate) policy: Policy,
    pub(crate) prices: Option<Prices>,
    pub(crate) resolved: OnceCell<Resolved>,
    /// The context that the server has revealed since it was surveyed.
    pub(crate) revealed_context: Mutex<Option<u64>>,
    pub(crate) conceded: Mutex<Concessions>,
    pub(crate) warned_of_tools: Once,
}

impl Route {
    /// Speaks chat completions, as llama-server, vLLM and most providers do.
    ///
    /// The URL usually ends in `/v1`. The name may be empty if the server has only one model.
    pub fn local(base_url: impl Into<String>, model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(&Chat::Direct, base_url.into(), model.into())
    }

    /// Sends the requests of [`local`](Self::local) through a LiteLLM proxy.
    pub fn litellm(base_url: impl Into<String>, model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(&Chat::LiteLlm, base_url.into(), model.into())
    }

    /// Speaks OpenAI's Responses. Nothing is stored on the server: encrypted reasoning is kept in
    /// the message, and goes back with it.
    pub fn responses(base_url: impl Into<String>, model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(&Responses, base_url.into(), model.into())
    }

    /// Speaks Anthropic Messages, to Anthropic unless given a [URL](RouteBuilder::base_url).
    pub fn anthropic(model: impl Into<String>) -> RouteBuilder {
        RouteBuilder::new(&Anthropic, Preset::Anthropic.url(), model.into())
            .preset(Preset::Anthropic, None)
    }

    /// Speaks the Gemini API, to Google unless given a [URL](RouteBuilder::base_url).
    pub fn gemini(model: impl Into<String>) -> RouteBuilder {
        let model = model.into();
        let name = model.trim().strip_prefix("models/").unwrap_or(&model);
        RouteBuilder::new(&Gemini, Preset::Gemini.url(), name.into()).preset(Preset::Gemini, None)
    }

    pub(crate) fn new(
        wire: Wire,
        provider: &'static str,
        transport: Transport,
        policy: Policy,
        prices: Option<Prices>,
    ) -> Self {
        let conceded = Mutex::new(wire.known_concessions());
        let (resolved, revealed_context) = Default::default();
        Self(Arc::new(Parts {
            wire,
            provider,
            transport,
            policy,
            prices,
            resolved,
            revealed_context,
            conceded,
            warned_of_tools: Once::new(),
        }))
    }
}

#[async_trait]
impl Model for Route {
    fn name(&self) -> &str {
        if self.0.wire.model.is_empty() { "default" } else { &self.0.wire.model }
    }

    fn provider(&self) -> Option<&str> {
        Some(self.0.provider)
    }

    fn accepts(&self, media_type: &str) -> bool {
        self.0.wire.protocol.accepts(&self.0.wire, media_type)
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        exchange::stream(self.clone(), request, Map::new())
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        self.current_admission().await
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
            .field("protocol", &self.0.wire.protocol.name())
            .field("base_url", &self.0.transport.endpoint.to_string())
            .field("model", &self.name())
            .finish_non_exhaustive()
    }
}
