//! The Gemini API.

mod events;
mod request;

use adk_core::ModelRequest;
use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::request::prompt;
use super::{Concessions, Counter, Host, Listing, Protocol, Wire, files::PDF, reply::Decoder};
use crate::http::Endpoint;

pub(crate) struct Gemini;

impl Protocol for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    /// Google's own clients leave the version out of their base URL.
    fn base_path(&self, path: &str) -> String {
        let path = path.strip_suffix("/models").unwrap_or(path);
        let has_version = path.split('/').any(|segment| segment.starts_with("v1"));
        if has_version { path.into() } else { format!("{path}/v1beta") }
    }

    fn url(&self, endpoint: &Endpoint, model: &str) -> Url {
        let mut url = endpoint.model(model, ":streamGenerateContent");
        url.query_pairs_mut().append_pair("alt", "sse");
        url
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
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
        match media_type.split_once('/') {
            Some(("image", format)) => ["png", "jpeg", "webp", "heic", "heif"].contains(&format),
            Some(("audio", format)) => {
                ["wav", "x-wav", "mpeg", "mp3", "aiff", "aac", "ogg", "flac", "m4a", "mp4"]
                    .contains(&format)
            }
            _ => media_type == PDF,
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }

    fn listing(&self, _: Host) -> Option<Listing> {
        Some(Listing::InputLimit("inputTokenLimit"))
    }

    fn counters(&self) -> &'static [Counter] {
        &[Counter::Gemini]
    }
}
