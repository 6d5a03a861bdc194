//! The three protocols. Nothing here does IO, and no wire type leaves its module.

pub(crate) mod anthropic;
mod body;
pub(crate) mod chat;
mod frame;
pub(crate) mod gemini;
mod opaque;
mod parser;
mod repair;
mod reply;
mod schema;
mod sse;

use std::hash::{DefaultHasher, Hash, Hasher};

use adk_core::ModelRequest;
use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::{parser::Parser, reply::Fault};
use crate::http::Endpoint;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Api {
    Local,
    LiteLlm,
    Anthropic,
    Gemini,
}

impl Api {
    pub(crate) fn is_chat(self) -> bool {
        matches!(self, Self::Local | Self::LiteLlm)
    }
}

/// What is known of a server from its address alone.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Host {
    /// It may be llama-server or vLLM, so it is worth asking, and may build grammars of schemas.
    Unknown,
    /// It wants `max_completion_tokens`, and has no field for past reasoning.
    OpenAi,
    /// It refuses a message with past reasoning.
    Strict,
    /// Any other hosted provider.
    Hosted,
}

impl Host {
    fn of(name: &str) -> Self {
        let within = |domains: &[&str]| {
            let mut rests = domains.iter().filter_map(|domain| name.strip_suffix(domain));
            rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        if within(&["openai.com", "openai.azure.com", "cognitiveservices.azure.com"]) {
            Self::OpenAi
        } else if within(&["groq.com", "mistral.ai", "cerebras.ai"]) {
            Self::Strict
        } else if within(&["openrouter.ai", "anthropic.com", "googleapis.com", "deepseek.com"])
            || within(&["x.ai", "together.xyz", "fireworks.ai", "perplexity.ai", "venice.ai"])
        {
            Self::Hosted
        } else {
            Self::Unknown
        }
    }
}

/// All that decides how a route writes its requests.
pub(crate) struct Wire {
    pub(crate) api: Api,
    pub(crate) host: Host,
    pub(crate) model: String,
    /// Where a request for a response goes.
    pub(crate) url: Url,
    /// The name on this route's opaque fields. It is stored, so its form must not change.
    pub(crate) provider: String,
    /// The key of this route's encodings of messages and tools.
    format: u64,
    extra: Map<String, Value>,
}

impl Wire {
    pub(crate) fn new(
        api: Api,
        model: &str,
        endpoint: &Endpoint,
        extra: Map<String, Value>,
    ) -> Self {
        let (protocol, model) = match api {
            Api::Local => ("chat", model),
            Api::LiteLlm => ("litellm", model),
            Api::Anthropic => ("anthropic", model),
            Api::Gemini => ("gemini", model.strip_prefix("models/").unwrap_or(model)),
        };
        // A local server is still itself after a restart on another port.
        let host = if endpoint.is_loopback() { "localhost" } else { endpoint.host() };
        let provider = format!("{protocol}:{host}");
        let format = hash((&provider, api == Api::Gemini && gemini::checks_signatures(model)));
        let url = endpoint.api(if api.is_chat() { "chat/completions" } else { "messages" });
        let mut wire =
            Self { api, host: Host::of(host), model: model.into(), url, provider, format, extra };
        if api == Api::Gemini {
            wire.url = wire.model_url(endpoint, ":streamGenerateContent");
            wire.url.query_pairs_mut().append_pair("alt", "sse");
        }
        wire
    }

    /// Returns the URL of the model itself, with `method` appended.
    pub(crate) fn model_url(&self, endpoint: &Endpoint, method: &str) -> Url {
        let mut url = endpoint.api("models");
        if let Ok(mut path) = url.path_segments_mut() {
            path.push(&format!("{}{method}", self.model));
        }
        url
    }

    /// Returns the body of a request for a response, with `fields` among its settings.
    pub(crate) fn body(&self, request: &ModelRequest, fields: Map<String, Value>) -> Vec<u8> {
        match self.api {
            Api::Local | Api::LiteLlm => chat::body(self, request, fields),
            Api::Anthropic => anthropic::body(self, request),
            Api::Gemini => gemini::body(self, request),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A hosted provider's address cannot be reached from a test, so these look only at the body.
#[cfg(test)]
mod tests {
    use adk_core::{Message, Part, Role};

    use super::*;

    #[test]
    fn each_host_gets_only_the_fields_that_it_accepts() {
        let thought = Message::new(Role::Assistant, [Part::Reasoning("Hm.".into())]);
        let mut request = ModelRequest::new([thought]);
        request.settings.max_output_tokens = Some(9);
        let cases = [
            ("api.openai.com", "max_completion_tokens", false),
            ("api.groq.com", "max_tokens", false),
            ("openrouter.ai", "max_tokens", true),
            ("notopenai.com", "max_tokens", true),
        ];
        for (host, limit, has_reasoning) in cases {
            let endpoint = Endpoint::parse(&format!("http://{host}/v1"), Api::Local).unwrap();
            let body = Wire::new(Api::Local, "m", &endpoint, Map::new()).body(&request, Map::new());
            let body: Value = serde_json::from_slice(&body).unwrap();
            assert_eq!(body[limit], 9, "{host}");
            assert_eq!(body["messages"][0]["reasoning_content"] == "Hm.", has_reasoning, "{host}");
        }
    }
}
