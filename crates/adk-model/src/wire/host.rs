//! Whose rules a server follows.

/// What is known of a server from its preset, or else from its address.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Host {
    /// It may be llama-server or vLLM, so it is worth asking, and may build grammars of schemas.
    Unknown,
    Ollama,
    /// OpenAI itself, or Azure.
    OpenAi,
    OpenRouter,
    DeepSeek,
    Mistral,
    /// Groq or Cerebras, which refuse a message with past reasoning.
    Strict,
    /// Any other hosted provider.
    Hosted,
}

pub(crate) const AZURE_DOMAINS: [&str; 3] =
    ["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"];

impl Host {
    pub(crate) fn of(name: &str) -> Self {
        let within = |domains: &[&str]| is_within(name, domains);
        if within(&["openai.com"]) || within(&AZURE_DOMAINS) {
            Self::OpenAi
        } else if within(&["openrouter.ai"]) {
            Self::OpenRouter
        } else if within(&["deepseek.com"]) {
            Self::DeepSeek
        } else if within(&["mistral.ai"]) {
            Self::Mistral
        } else if within(&["groq.com", "cerebras.ai"]) {
            Self::Strict
        } else if within(&["anthropic.com", "googleapis.com", "x.ai", "together.xyz"])
            || within(&["fireworks.ai", "perplexity.ai", "venice.ai"])
        {
            Self::Hosted
        } else {
            Self::Unknown
        }
    }
}

/// Tells whether a host's name is one of `domains`, or lies under one.
pub(crate) fn is_within(name: &str, domains: &[&str]) -> bool {
    let mut rests = domains.iter().filter_map(|domain| name.strip_suffix(domain));
    rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
}
