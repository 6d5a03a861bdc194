//! Chat completions.

mod calls;
mod chunk;
mod events;
mod request;
mod think;

use adk_core::{ModelRequest, model::IMAGE_TYPES};
use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::request::{choice, prompt};
use super::{Concessions, Counter, Host, Listing, Protocol, Wire, files::PDF, reply::Decoder};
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

    fn accepts(&self, wire: &Wire, media_type: &str) -> bool {
        let is_gateway = *self == Self::LiteLlm || wire.host == Host::OpenRouter;
        if request::sound_format(media_type).is_some() {
            // A server of one's own says so if its model does not hear, and the step gets past that.
            let is_for_audio = wire.host == Host::OpenAi && wire.model.contains("audio");
            is_gateway || is_for_audio || wire.host == Host::Unknown
        } else if media_type == PDF {
            is_gateway || wire.host == Host::OpenAi
        } else {
            IMAGE_TYPES.contains(&media_type)
        }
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
