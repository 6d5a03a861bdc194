//! The ways to start a route: by its protocol, or by its provider.

use adk_core::ModelError;

use crate::{
    builder::RouteBuilder,
    preset::Preset,
    retry::Retry,
    route::Route,
    wire::{
        Host, Protocol, anthropic::Anthropic, chat::Chat, gemini::Gemini, responses::Responses,
    },
};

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
}

impl Preset {
    /// Makes a model that is ready for use, with the key in the provider's usual variable and its
    /// usual [retries](Self::retries).
    ///
    /// # Errors
    ///
    /// [`ModelError::Config`] names the variable that is not set.
    pub fn model(self, name: impl Into<String>) -> Result<Retry, ModelError> {
        Ok(Retry::new(self.route(name).key_from_environment().build()?, self.retries()))
    }

    /// Starts a route that has no key yet. Given another [URL](RouteBuilder::base_url), it applies
    /// the provider's rules there.
    pub fn route(self, name: impl Into<String>) -> RouteBuilder {
        let chat = |host| (&Chat::Direct as &dyn Protocol, host);
        let (protocol, host) = match self {
            Self::Anthropic => return Route::anthropic(name),
            Self::Gemini => return Route::gemini(name),
            Self::OpenAi | Self::Azure => (&Responses as &dyn Protocol, Host::OpenAi),
            Self::OpenRouter => chat(Host::OpenRouter),
            Self::Groq => chat(Host::Strict),
            Self::DeepSeek => chat(Host::DeepSeek),
            Self::Mistral => chat(Host::Mistral),
            Self::Ollama => chat(Host::Ollama),
        };
        RouteBuilder::new(protocol, self.url(), name.into()).preset(self, Some(host))
    }
}
