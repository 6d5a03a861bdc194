//! Anthropic Messages.

mod events;
mod request;
mod thinking;

use adk_core::{ModelRequest, model::IMAGE_TYPES};
use reqwest::Url;
use serde_json::{Map, Value};

pub(crate) use self::request::prompt;
use super::{Concessions, Counter, Host, Listing, Protocol, Wire, files::PDF, reply::Decoder};
use crate::http::Endpoint;

pub(crate) struct Anthropic;

impl Protocol for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    /// Anthropic's own clients leave the version out of their base URL.
    fn base_path(&self, path: &str) -> String {
        let path = path.strip_suffix("/messages").unwrap_or(path);
        format!("{}/v1", path.strip_suffix("/v1").unwrap_or(path))
    }

    fn url(&self, endpoint: &Endpoint, _: &str) -> Url {
        endpoint.api("messages")
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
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

    fn listing(&self, host: Host) -> Option<Listing> {
        Some(match host {
            Host::Unknown => Listing::Props,
            _ => Listing::Context("max_input_tokens"),
        })
    }

    fn counters(&self) -> &'static [Counter] {
        &[Counter::Anthropic]
    }
}
