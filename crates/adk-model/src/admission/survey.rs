//! Asks a server what it is and what it offers.

use std::time::Duration;

use adk_core::{Message, ModelError, ModelRequest};
use reqwest::Url;
use serde_json::Value;

use super::Counter;
use crate::{
    Route,
    wire::{Api, Host},
};

/// None of the questions makes a server compute anything.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Survey<'a> {
    route: &'a Route,
    /// The tokens that input and output share.
    pub(super) context: Option<u64>,
    /// The tokens of input, where output has a budget of its own.
    pub(super) input_limit: Option<u64>,
    pub(super) acknowledges: bool,
    engine: Option<Engine>,
    /// A refusal of the key, which is the likelier reason for anything that seems to be missing.
    denial: Option<ModelError>,
}

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Llama,
    Vllm,
}

impl<'a> Survey<'a> {
    pub(super) fn new(route: &'a Route) -> Self {
        let (context, input_limit, engine, denial) = (None, None, None, None);
        Self { route, context, input_limit, acknowledges: false, engine, denial }
    }

    pub(super) async fn describe(&mut self) -> Result<(), ModelError> {
        let (wire, endpoint) = (&self.route.0.wire, &self.route.0.transport.endpoint);
        match (wire.api, wire.host) {
            (Api::Gemini, _) => {
                let model = self.get(wire.model_url(endpoint, "")).await?;
                self.input_limit = positive(&model["inputTokenLimit"]);
            }
            (Api::Anthropic, Host::Unknown) => self.read_props().await?,
            (Api::Anthropic, _) => {
                let model = self.get(wire.model_url(endpoint, "")).await?;
                self.context = positive(&model["max_input_tokens"]);
            }
            (Api::LiteLlm, _) => {
                let info = self.get(endpoint.api("model/info")).await?;
                // A name can stand for several deployments, and a request may reach any of them.
                let named = items(&info["data"]).filter(|entry| entry["model_name"] == *wire.model);
                let limits = named.filter_map(|e| positive(&e["model_info"]["max_input_tokens"]));
                self.context = limits.min();
            }
            (Api::Local, Host::Unknown) => {
                self.read_props().await?;
                if self.context.is_none() {
                    self.read_models().await?;
                }
            }
            (Api::Local, _) => {}
        }
        Ok(())
    }

    async fn read_props(&mut self) -> Result<(), ModelError> {
        let mut url = self.route.0.transport.endpoint.root("props");
        let mut props = self.get(url.clone()).await?;
        // A llama-server that routes between models describes them one at a time.
        if props["role"] == "router" {
            url.query_pairs_mut().append_pair("model", &self.route.0.wire.model);
            props = self.get(url).await?;
        }
        let context = positive(&props["default_generation_settings"]["n_ctx"]);
        self.context = context.or(positive(&props["n_ctx"]));
        self.engine = self.context.map(|_| Engine::Llama);
        self.acknowledges =
            props["supports_input_token_limit"] == true && self.route.0.wire.api.is_chat();
        Ok(())
    }

    async fn read_models(&mut self) -> Result<(), ModelError> {
        let list = self.get(self.route.0.transport.endpoint.api("models")).await?;
        let named = items(&list["data"]).find(|model| model["id"] == *self.route.0.wire.model);
        let only = list["data"].get(0).filter(|_| list["data"].get(1).is_none());
        let Some(model) = named.or(only) else { return Ok(()) };
        let sizes = [&model["max_model_len"], &model["meta"]["n_ctx"], &model["context_length"]];
        self.context = sizes.into_iter().find_map(positive);
        self.engine = match model["owned_by"].as_str() {
            Some("vllm") => Some(Engine::Vllm),
            Some("llamacpp") => Some(Engine::Llama),
            _ => None,
        };
        Ok(())
    }

    /// Returns the first way of counting that works. Unless the user `insists`, only servers that
    /// are likely to count exactly are asked.
    pub(super) async fn find_counter(
        &mut self,
        insists: bool,
    ) -> Result<Option<Counter>, ModelError> {
        let (wire, endpoint) = (&self.route.0.wire, &self.route.0.transport.endpoint);
        let all = [Counter::InputTokens, Counter::Template, Counter::Tokenize];
        let candidates: &[Counter] = match (wire.api, self.engine) {
            (Api::Gemini, _) => &[Counter::Gemini],
            // Anthropic documents its own count as an estimate.
            (Api::Anthropic, _) if insists || wire.host == Host::Unknown => &[Counter::Anthropic],
            (Api::Anthropic, _) => &[],
            _ if wire.host != Host::Unknown => &[],
            (_, Some(Engine::Vllm)) => &[Counter::Tokenize],
            (_, Some(Engine::Llama)) => &all,
            (Api::Local, None) if !endpoint.is_https() => &all,
            _ if insists => &all,
            _ => &[],
        };
        let trial = ModelRequest::new([Message::user("Hello")]);
        for &counter in candidates {
            if self.attempt(counter.ask(self.route, &trial)).await?.is_some() {
                return Ok(Some(counter));
            }
        }
        Ok(None)
    }

    /// Says that the server lacks what the admission that was chosen by name needs.
    pub(super) fn lacks(self, what: &str, fix: &str) -> ModelError {
        let server = &self.route.0.transport.endpoint;
        self.denial.unwrap_or_else(|| {
            ModelError::Admission(format!(
                "the model server at {server} {what}, which the chosen admission needs; {fix}"
            ))
        })
    }

    async fn get(&mut self, url: Url) -> Result<Value, ModelError> {
        Ok(self.attempt(self.route.0.transport.json(url, None)).await?.unwrap_or_default())
    }

    /// Tells "no", which is an answer, from "not now", which is an error.
    async fn attempt<T>(
        &mut self,
        question: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<Option<T>, ModelError> {
        let answer = tokio::time::timeout(PATIENCE, question).await.map_err(|_| {
            ModelError::Timeout(format!(
                "the model server at {} timed out, not having described itself in {PATIENCE:?}; \
                 check that it is not stuck",
                self.route.0.transport.endpoint
            ))
        })?;
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(error @ ModelError::Status { status: 408 | 429 | 502.., .. }) => Err(error),
            // Gateways deny every path that they do not know, so this need not stop the route.
            Err(error @ ModelError::Status { status: 401 | 403, .. }) => {
                self.denial = Some(error);
                Ok(None)
            }
            Err(ModelError::Status { .. } | ModelError::Admission(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn positive(number: &Value) -> Option<u64> {
    number.as_u64().filter(|number| *number > 0)
}
