//! Asks a server what it is and what it offers.

use std::time::Duration;

use adk_core::{Message, ModelError, ModelRequest};
use reqwest::Url;
use serde_json::{Value, json};

use crate::{
    route::Route,
    wire::{Counter, Host, Listing},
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
        match wire.protocol.listing(wire.host) {
            Some(Listing::InputLimit(field)) => {
                self.input_limit =
                    positive(&self.get(endpoint.model(&wire.model, "")).await?[field]);
            }
            Some(Listing::Context(field)) => {
                self.context = positive(&self.get(endpoint.model(&wire.model, "")).await?[field]);
            }
            Some(Listing::Props) => self.read_props().await?,
            Some(Listing::LiteLlm) => {
                let info = self.get(endpoint.api("model/info")).await?;
                // A name can stand for several deployments, and a request may reach any of them.
                let named = items(&info["data"]).filter(|entry| entry["model_name"] == *wire.model);
                let limits = named.filter_map(|e| positive(&e["model_info"]["max_input_tokens"]));
                self.context = limits.min();
            }
            Some(Listing::SelfHosted) => {
                self.read_props().await?;
                if self.context.is_none() {
                    self.read_models().await?;
                }
                if self.context.is_none() && !endpoint.is_https() {
                    self.context = self.read_loaded_models().await?;
                }
            }
            Some(Listing::Ollama) => {
                self.context = self.read_loaded_models().await?;
                if self.context.is_none() {
                    // A request without a prompt loads the model, as the first step would anyway.
                    // If it fails, that step says why.
                    let load = json!({"model": wire.model, "stream": false}).to_string().into();
                    let _ = self
                        .route
                        .0
                        .transport
                        .json(endpoint.root("api/generate"), Some(load))
                        .await;
                    self.context = self.read_loaded_models().await?;
                }
            }
            None => {}
        }
        Ok(())
    }

    /// Returns the context with which Ollama has loaded the model, if it has.
    pub(super) async fn read_loaded_models(&mut self) -> Result<Option<u64>, ModelError> {
        let list = self.get(self.route.0.transport.endpoint.root("api/ps")).await?;
        let untagged = |name: &str| name.strip_suffix(":latest").unwrap_or(name).to_lowercase();
        let wanted = untagged(&self.route.0.wire.model);
        let is_wanted = |name: &Value| name.as_str().is_some_and(|name| untagged(name) == wanted);
        let model =
            items(&list["models"]).find(|m| is_wanted(&m["name"]) || is_wanted(&m["model"]));
        Ok(model.and_then(|model| positive(&model["context_length"])))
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
        self.acknowledges = props["supports_input_token_limit"] == true
            && self.route.0.wire.protocol.has_extensions();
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
        // Nothing is known of what stands behind a proxy, or behind a distant address.
        let may_be_llama =
            wire.protocol.listing(wire.host) == Some(Listing::SelfHosted) && !endpoint.is_https();
        let (engine, is_unknown) = (self.engine, wire.host == Host::Unknown);
        let is_likely = |counter: &&Counter| match counter {
            Counter::Gemini => true,
            // Anthropic documents its own count as an estimate.
            Counter::Anthropic => insists || is_unknown,
            Counter::Responses => insists || engine == Some(Engine::Llama),
            _ if engine == Some(Engine::Vllm) => **counter == Counter::Tokenize,
            _ => is_unknown && (insists || engine.is_some() || may_be_llama),
        };
        let trial = ModelRequest::new([Message::user("Hello")]);
        for &counter in wire.protocol.counters().iter().filter(is_likely) {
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
