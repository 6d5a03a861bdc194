//! All that the rest of the crate knows of a protocol.

use adk_core::ModelRequest;
use reqwest::Url;
use serde_json::{Map, Value};

use super::{Concessions, Host, Wire, reply::Decoder};
use crate::http::Endpoint;

/// One way of asking for a response and reading it.
pub(crate) trait Protocol: Send + Sync {
    /// Returns the name on its opaque fields, which are stored.
    fn name(&self) -> &'static str;

    /// Returns the base of a path as a person wrote it, which may be a whole endpoint.
    fn base_path(&self, path: &str) -> String;

    /// Returns where a request for a response goes.
    fn url(&self, endpoint: &Endpoint, model: &str) -> Url;

    /// Returns the header that carries the key, unless it is a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    /// Returns the headers that every request needs.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Returns its own names for the conversation, which the user's extra fields may not replace.
    fn reserved(&self) -> &'static [&'static str] {
        &[]
    }

    /// Returns the body of a request for a response, with `own` among its settings.
    fn body(
        &self,
        wire: &Wire,
        request: &ModelRequest,
        conceded: Concessions,
        own: &Map<String, Value>,
    ) -> Vec<u8>;

    /// Tells whether such a route takes files of this type as they are.
    fn accepts(&self, wire: &Wire, media_type: &str) -> bool;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// Tells whether such a host reports a reply that the output limit cut as finished.
    fn hides_cuts(&self, _: Host) -> bool {
        false
    }

    /// Says where such a host tells how large a request may be.
    fn listing(&self, host: Host) -> Option<Listing>;

    /// Returns the ways in which its servers may count a request, the best first.
    fn counters(&self) -> &'static [Counter];

    /// Tells whether it carries the fields that llama-server and vLLM add: a limit to acknowledge,
    /// and a grammar.
    fn has_extensions(&self) -> bool {
        false
    }

    /// Tells whether a request must name a model.
    fn needs_model(&self) -> bool {
        true
    }
}

/// Where a server tells how large a request may be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Listing {
    /// llama-server's `/props`.
    Props,
    /// Any of the places that self-hosted servers use.
    SelfHosted,
    /// Ollama's list of loaded models.
    Ollama,
    /// LiteLLM's list of deployments.
    LiteLlm,
    /// A field of the model's own entry, with the tokens that input and output share.
    Context(&'static str),
    /// A field of the model's own entry, with the tokens of input alone.
    InputLimit(&'static str),
}

/// A way in which a server counts a request before it is sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counter {
    /// Newer llama-server counts a chat request.
    InputTokens,
    /// Older llama-server renders the prompt, and then tokenizes it.
    Template,
    /// vLLM tokenizes messages.
    Tokenize,
    Responses,
    Anthropic,
    Gemini,
}
