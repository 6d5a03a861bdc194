//! The name of a route's provider in traces, as OpenTelemetry's GenAI conventions spell it.

use crate::{
    preset::Preset,
    wire::{AZURE_DOMAINS, Protocol, is_within},
};

const BY_DOMAIN: [(&[&str], &str); 9] = [
    (&AZURE_DOMAINS, "azure.ai.openai"),
    (&["anthropic.com"], "anthropic"),
    (&["generativelanguage.googleapis.com"], "gcp.gemini"),
    (&["openrouter.ai"], "openrouter"),
    (&["groq.com"], "groq"),
    (&["deepseek.com"], "deepseek"),
    (&["mistral.ai"], "mistral_ai"),
    (&["x.ai"], "x_ai"),
    (&["perplexity.ai"], "perplexity"),
];

/// Goes by the preset, or else by the host. Any other server is named after the API that it speaks.
pub(crate) fn name(preset: Option<Preset>, host: &str, protocol: &dyn Protocol) -> &'static str {
    match preset {
        Some(Preset::OpenAi) => "openai",
        Some(Preset::Azure) => "azure.ai.openai",
        Some(Preset::Anthropic) => "anthropic",
        Some(Preset::Gemini) => "gcp.gemini",
        Some(Preset::OpenRouter) => "openrouter",
        Some(Preset::Groq) => "groq",
        Some(Preset::DeepSeek) => "deepseek",
        Some(Preset::Mistral) => "mistral_ai",
        Some(Preset::Ollama) => "ollama",
        None => match BY_DOMAIN.iter().find(|(domains, _)| is_within(host, domains)) {
            Some((_, name)) => name,
            None if protocol.name() == "litellm" => "litellm",
            None => "openai",
        },
    }
}
