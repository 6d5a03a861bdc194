//! Chat completions.

mod calls;
mod chunk;
mod events;
mod request;
mod think;

use adk_core::ModelRequest;
use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::request::{choice, prompt};
use super::{Concessions, Counter, Host, Listing, Protocol, Wire, reply::Decoder};
use crate::http::Endpoint;

#[derive(PartialEq)]
pub(crate) enum Chat {
    Direct,
    /// The same requests, through a LiteLLM proxy.
    LiteLlm,
}

impl Protocol for Chat {
    fn name(&self) -> &'static str {
        if *self == Self::Direct { "chat" } else { "litellm" }
    }

    fn base_path(&self, path: &str) -> String {
        path.strip_suffix("/chat/completions").unwrap_or(path).into()
    }

    fn url(&self, endpoint: &Endpoint, _: &str) -> Url {
        endpoint.api("chat/completions")
    }

    fn body(
        &self,
        wire: &Wire,
        request: &ModelRequest,
        conceded: Concessions,
        own: &Map<String, Value>,
    ) -> Vec<u8> {
        request::body(wire, request, conceded, own)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }

    fn listing(&self, host: Host) -> Option<Listing> {
        match (self, host) {
            (Self::LiteLlm, _) => Some(Listing::LiteLlm),
            (_, Host::Unknown) => Some(Listing::SelfHosted),
            (_, Host::Ollama) => Some(Listing::Ollama),
            _ => None,
        }
    }

    fn counters(&self) -> &'static [Counter] {
        &[Counter::InputTokens, Counter::Template, Counter::Tokenize]
    }

    fn has_extensions(&self) -> bool {
        true
    }

    fn needs_model(&self) -> bool {
        *self == Self::LiteLlm
    }
}
