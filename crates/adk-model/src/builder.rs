//! A route's settings, checked once.

use std::{fmt, time::Duration};

use adk_core::{ModelError, model::Counting};
use serde_json::{Map, Value};

use crate::{
    Route,
    admission::Policy,
    http::{Endpoint, Timeouts, Transport},
    wire::{Api, Wire},
};

/// The conversation and its admission belong to the route.
const RESERVED: [&str; 8] = [
    "model",
    "messages",
    "contents",
    "stream",
    "input_token_limit",
    "system",
    "systemInstruction",
    "tools",
];

/// The settings of a [`Route`]. Nothing is checked until [`build`](Self::build).
#[derive(Clone)]
#[must_use]
pub struct RouteBuilder {
    api: Api,
    base_url: String,
    model: String,
    api_key: String,
    headers: Vec<(String, String)>,
    extra: Map<String, Value>,
    timeouts: Timeouts,
    policy: Policy,
}

impl RouteBuilder {
    pub(crate) fn new(api: Api, base_url: String, model: String) -> Self {
        Self {
            api,
            base_url,
            model,
            api_key: String::new(),
            headers: Vec::new(),
            extra: Map::new(),
            timeouts: Timeouts { connect: Duration::from_secs(10), idle: Duration::from_secs(300) },
            policy: Policy::default(),
        }
    }

    /// Sets the server's address. Its query and any credentials in it go with every request, and
    /// are never shown.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: url.into(), ..self }
    }

    /// Sets the key, which is sent as the provider expects it. An empty key is no key.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: key.into(), ..self }
    }

    /// Adds a header to every request. Its value is treated as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a field to every request's body, in place of the route's own. Objects are merged, and
    /// null removes a setting that the route would send.
    pub fn extra_body(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra.insert(field.into(), value.into());
        self
    }

    /// Requires one way of knowing a request's size, which then never degrades. By default the
    /// route picks the strongest that its server offers.
    pub fn admission(mut self, counting: Counting) -> Self {
        self.policy.counting = Some(counting);
        self
    }

    /// Sets the most input tokens of one request. The default is the context less the
    /// [output reserve](Self::output_reserve), where the server tells its context.
    pub fn input_token_limit(mut self, tokens: u64) -> Self {
        self.policy.limit = Some(tokens);
        self
    }

    /// Sets how much of the context the default limit keeps for the reply. The default is a
    /// quarter of the context, and at most 8,192 tokens.
    pub fn output_reserve(mut self, tokens: u64) -> Self {
        self.policy.reserve = Some(tokens);
        self
    }

    /// Sets how long connecting may take. The default is 10 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.connect = timeout;
        self
    }

    /// Sets how long the server may send nothing. The default is 300 seconds.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.idle = timeout;
        self
    }

    /// Checks the settings and makes the route, without contacting the server.
    ///
    /// # Errors
    ///
    /// [`ModelError::Config`] names the setting that cannot work.
    pub fn build(self) -> Result<Route, ModelError> {
        self.check().map_err(ModelError::Config)?;
        let endpoint = Endpoint::parse(&self.base_url, self.api).map_err(ModelError::Config)?;
        let wire = Wire::new(self.api, self.model.trim(), &endpoint, self.extra);
        let key = self.api_key.trim();
        let transport = Transport::new(endpoint, self.api, key, &self.headers, self.timeouts);
        Ok(Route::new(wire, transport.map_err(ModelError::Config)?, self.policy))
    }

    fn check(&self) -> Result<(), String> {
        if let Some(field) = RESERVED.iter().find(|field| self.extra.contains_key(**field)) {
            return Err(format!("the route sets the body field {field:?} itself; remove it"));
        }
        let acknowledged = self.policy.counting == Some(Counting::Acknowledged);
        let fault = if self.model.trim().is_empty() && self.api != Api::Local {
            "this route needs the name of a model; set one"
        } else if acknowledged && !self.api.is_chat() {
            "only the local and litellm routes admit by acknowledgement; choose another admission"
        } else if self.policy.limit == Some(0) {
            "an input token limit of 0 admits nothing; raise it"
        } else if self.timeouts.connect.is_zero() || self.timeouts.idle.is_zero() {
            "a timeout of 0 fails every request; raise it"
        } else {
            return Ok(());
        };
        Err(fault.into())
    }
}

impl fmt::Debug for RouteBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("RouteBuilder");
        builder.field("api", &self.api).field("model", &self.model).finish_non_exhaustive()
    }
}
