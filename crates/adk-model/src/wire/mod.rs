//! The protocols. Nothing here does IO, and no wire type leaves its module.

pub(crate) mod anthropic;
mod body;
pub(crate) mod chat;
mod claude;
mod concession;
mod files;
mod frame;
pub(crate) mod gemini;
mod host;
mod opaque;
mod parser;
mod protocol;
mod repair;
mod reply;
pub(crate) mod responses;
mod schema;
mod sse;
mod usage;

use std::hash::{DefaultHasher, Hash, Hasher};

use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::{
    concession::{Concession, Concessions},
    host::{AZURE_DOMAINS, Host, is_within},
    parser::Parser,
    protocol::{Counter, Listing, Protocol},
    reply::Fault,
};
use crate::http::Endpoint;

/// All that decides how a route writes its requests, but for what it learns from its server.
pub(crate) struct Wire {
    pub(crate) protocol: &'static dyn Protocol,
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
    /// `host` is given by a preset, whose rules then apply at any address.
    pub(crate) fn new(
        protocol: &'static dyn Protocol,
        host: Option<Host>,
        model: &str,
        endpoint: &Endpoint,
        extra: Map<String, Value>,
    ) -> Self {
        // A local server is still itself after a restart on another port.
        let name = if endpoint.is_loopback() { "localhost" } else { endpoint.host() };
        let provider = format!("{}:{name}", protocol.name());
        let host = host.unwrap_or_else(|| Host::of(name));
        let (url, format) = (protocol.url(endpoint, model), hash((&provider, host, model)));
        Self { protocol, host, model: model.into(), url, provider, format, extra }
    }

    /// Returns what this host and model are known to insist on.
    pub(crate) fn known_concessions(&self) -> Concessions {
        Concessions::known(self.host, &self.model)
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
    use adk_core::{Message, ModelRequest, Part, Role};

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
            let endpoint = Endpoint::parse(&format!("http://{host}/v1"), str::to_owned).unwrap();
            let wire = Wire::new(&chat::Chat::Direct, None, "m", &endpoint, Map::new());
            let body = wire.protocol.body(&wire, &request, wire.known_concessions(), &Map::new());
            let body: Value = serde_json::from_slice(&body).unwrap();
            assert_eq!(body[limit], 9, "{host}");
            assert_eq!(body["messages"][0]["reasoning_content"] == "Hm.", has_reasoning, "{host}");
        }
    }
}
