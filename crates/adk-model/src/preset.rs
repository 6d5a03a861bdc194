//! The providers that are known by name.

use std::env;

use crate::{
    http::Endpoint,
    wire::{AZURE_DOMAINS, Protocol, chat::Chat, is_within},
};

/// Azure has an address for each customer, which its own clients read from here.
const AZURE_ENDPOINT: &str = "AZURE_OPENAI_ENDPOINT";

/// A provider whose address, protocol and rules are known.
///
/// ```no_run
/// use adk_model::Preset;
///
/// // This reads OPENAI_API_KEY.
/// let model = Preset::OpenAi.model("gpt-5.6-sol")?;
/// # Ok::<(), adk_core::ModelError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// OpenAI, in Responses, with `OPENAI_API_KEY`.
    OpenAi,
    /// Azure OpenAI at `AZURE_OPENAI_ENDPOINT`, in Responses, with `AZURE_OPENAI_API_KEY`. The
    /// model's name is that of its deployment.
    Azure,
    /// Anthropic, with `ANTHROPIC_API_KEY`.
    Anthropic,
    /// Gemini, with `GEMINI_API_KEY`.
    Gemini,
    /// OpenRouter, with `OPENROUTER_API_KEY`.
    OpenRouter,
    /// Groq, with `GROQ_API_KEY`.
    Groq,
    /// DeepSeek, with `DEEPSEEK_API_KEY`.
    DeepSeek,
    /// Mistral, with `MISTRAL_API_KEY`.
    Mistral,
    /// Ollama on this machine, which needs no key.
    Ollama,
}

impl Preset {
    /// Returns how often a request is usually tried again: twice, or never for Ollama.
    pub fn retries(self) -> u32 {
        if self == Self::Ollama { 0 } else { 2 }
    }

    pub(crate) fn url(self) -> String {
        let url = match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Azure => return env::var(AZURE_ENDPOINT).unwrap_or_default(),
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta",
            Self::OpenRouter => "https://openrouter.ai/api/v1",
            Self::Groq => "https://api.groq.com/openai/v1",
            Self::DeepSeek => "https://api.deepseek.com/v1",
            Self::Mistral => "https://api.mistral.ai/v1",
            Self::Ollama => "http://127.0.0.1:11434/v1",
        };
        url.into()
    }

    /// Returns the key in the provider's usual variable, if `endpoint` is the provider's own.
    pub(crate) fn key_for(self, endpoint: &Endpoint) -> Result<Option<String>, String> {
        let variable = match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Azure => "AZURE_OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
            Self::OpenRouter => "OPENROUTER_API_KEY",
            Self::Groq => "GROQ_API_KEY",
            Self::DeepSeek => "DEEPSEEK_API_KEY",
            Self::Mistral => "MISTRAL_API_KEY",
            Self::Ollama => return Ok(None),
        };
        let is_azure = self == Self::Azure
            && endpoint.is_https()
            && is_within(endpoint.host(), &AZURE_DOMAINS);
        if !is_azure && !endpoint.has_origin_of(&self.url()) {
            return Ok(None);
        }
        let key = env::var(variable).ok().filter(|key| !key.trim().is_empty());
        key.map(Some).ok_or_else(|| format!("this provider needs a key; set {variable}"))
    }

    /// Returns the protocol at `url`, if it is not the usual one. Azure's older addresses name a
    /// deployment, and speak chat completions.
    pub(crate) fn protocol_at(self, url: &str) -> Result<Option<&'static dyn Protocol>, String> {
        if self == Self::Azure && url.trim().is_empty() {
            return Err(format!("Azure needs an address; set {AZURE_ENDPOINT}, or a base URL"));
        }
        let is_older = self == Self::Azure && url.contains("/openai/deployments/");
        Ok(is_older.then_some(&Chat::Direct))
    }

    /// Completes the address that the provider's own tools show, which lacks the API's path.
    pub(crate) fn base_path(self, path: String) -> String {
        match (self, path.as_str()) {
            (Self::Azure, "" | "/openai") => "/openai/v1".into(),
            (Self::Ollama, "" | "/api") | (Self::OpenAi | Self::Mistral, "") => "/v1".into(),
            _ => path,
        }
    }
}
