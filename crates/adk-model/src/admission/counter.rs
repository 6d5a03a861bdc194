//! The ways in which servers count a request before it is sent.

use adk_core::{ModelError, ModelRequest};
use serde_json::{Map, json};

use crate::{
    checks::has_images,
    exchange,
    route::Route,
    wire::{Concessions, Counter, Host, Wire, anthropic, chat, gemini, responses},
};

impl Counter {
    pub(crate) async fn count(
        self,
        route: &Route,
        request: &ModelRequest,
    ) -> Result<u64, ModelError> {
        let llama = route.0.wire.host == Host::Unknown && self == Self::Anthropic;
        if (self == Self::Template || llama) && has_images(request) {
            return by_prefill(route, request.clone()).await;
        }
        self.ask(route, request).await
    }

    pub(super) async fn ask(
        self,
        route: &Route,
        request: &ModelRequest,
    ) -> Result<u64, ModelError> {
        let (wire, transport) = (&route.0.wire, &route.0.transport);
        let endpoint = &transport.endpoint;
        let post = async |url, prompt: fn(&Wire, &ModelRequest, Concessions) -> Vec<u8>| match route
            .post(&url, |conceded| prompt(wire, request, conceded))
            .await?
        {
            Ok(reader) => transport.read_json(reader).await,
            Err(rejection) => Err(transport.explain(&rejection, None)),
        };
        let count = match self {
            Self::InputTokens => {
                let url = endpoint.api("chat/completions/input_tokens");
                post(url, chat::prompt).await?["input_tokens"].as_u64()
            }
            Self::Template => {
                let rendered = post(endpoint.root("apply-template"), chat::prompt).await?;
                let prompt = rendered.get("prompt").ok_or_else(|| no_count(route))?;
                // A completion tokenizes its prompt with both of these on.
                let body = json!({
                    "model": wire.model, "content": prompt,
                    "add_special": true, "parse_special": true,
                });
                let body = Some(body.to_string().into());
                let answer = transport.json(endpoint.root("tokenize"), body).await?;
                answer["tokens"].as_array().map(|tokens| tokens.len() as u64)
            }
            Self::Tokenize => {
                post(endpoint.root("tokenize"), chat::prompt).await?["count"].as_u64()
            }
            Self::Responses => {
                let url = endpoint.api("responses/input_tokens");
                post(url, responses::prompt).await?["input_tokens"].as_u64()
            }
            Self::Anthropic => {
                let url = endpoint.api("messages/count_tokens");
                post(url, anthropic::prompt).await?["input_tokens"].as_u64()
            }
            Self::Gemini => {
                let url = endpoint.model(&wire.model, ":countTokens");
                post(url, gemini::prompt).await?["totalTokens"].as_u64()
            }
        };
        count.filter(|count| *count > 0).ok_or_else(|| no_count(route))
    }
}

fn no_count(route: &Route) -> ModelError {
    ModelError::Admission(format!(
        "the model server at {} answered without a token count; see its log, \
         or choose estimated admission",
        route.0.transport.endpoint
    ))
}

/// A rendered prompt has only a marker for each picture, so the exact count takes a response of
/// one token. The server caches the prompt, and the real request does not pay for it again.
async fn by_prefill(route: &Route, mut request: ModelRequest) -> Result<u64, ModelError> {
    request.settings.max_output_tokens = Some(1);
    match exchange::respond(route.clone(), request, Map::new()).await {
        Ok(response) => Ok(response.usage.ok_or_else(|| no_count(route))?.input_tokens),
        Err(ModelError::ContextOverflow { tokens: Some(tokens), .. }) => Ok(tokens),
        Err(error) => Err(error),
    }
}
