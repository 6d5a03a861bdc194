//! OpenAI's Responses, with nothing kept on the server.

mod events;
mod request;

use adk_core::{ModelRequest, model::IMAGE_TYPES};
use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::request::prompt;
use super::{Concessions, Counter, Host, Listing, Protocol, Wire, files::PDF, reply::Decoder};
use crate::http::Endpoint;

pub(crate) struct Responses;

impl Protocol for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn base_path(&self, path: &str) -> String {
        path.strip_suffix("/responses").unwrap_or(path).into()
    }

    fn url(&self, endpoint: &Endpoint, _: &str) -> Url {
        endpoint.api("responses")
    }

    fn reserved(&self) -> &'static [&'static str] {
        &["input", "instructions", "previous_response_id", "conversation"]
    }

    fn body(
        &self,
        wire: &Wire,
        request: &ModelRequest,
        conceded: Concessions,
        _: &Map<String, Value>,
    ) -> Vec<u8> {
        request::body(wire, request, conceded)
    }

    fn accepts(&self, _: &Wire, media_type: &str) -> bool {
        media_type == PDF || IMAGE_TYPES.contains(&media_type)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }

    /// llama-server calls every response complete.
    fn hides_cuts(&self, host: Host) -> bool {
        host == Host::Unknown
    }

    fn listing(&self, host: Host) -> Option<Listing> {
        (host == Host::Unknown).then_some(Listing::SelfHosted)
    }

    fn counters(&self) -> &'static [Counter] {
        &[Counter::Responses]
    }

    fn needs_model(&self) -> bool {
        false
    }
}
