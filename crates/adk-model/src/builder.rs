//! A route's settings, checked once.

use std::{fmt, time::Duration};

use adk_core::{ModelError, model::Counting};
use serde_json::{Map, Value};

use crate::{
    http::{Endpoint, Headers, Timeouts, Transport},
    preset::Preset,
    prices::Prices,
    provider,
    route::{Policy, Route},
    wire::{Host, Protocol, Wire},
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
    protocol: &'static dyn Protocol,
    preset: Option<Preset>,
    /// The rules that apply whatever the address.
    host: Option<Host>,
    base_url: String,
    model: String,
    api_key: String,
    reads_environment: bool,
    headers: Vec<(String, String)>,
    extra: Map<String, Value>,
    timeouts: Timeouts,
    policy: Policy,
    prices: Option<Prices>,
}

impl RouteBuilder {
    pub(crate) fn new(protocol: &'static dyn Protocol, base_url: String, model: String) -> Self {
        Self {
            protocol,
            preset: None,
            host: None,
            base_url,
            model,
            api_key: String::new(),
            reads_environment: false,
            headers: Vec::new(),
            extra: Map::new(),
            timeouts: Timeouts { connect: Duration::from_secs(10), idle: Duration::from_secs(300) },
            policy: Policy::default(),
            prices: None,
        }
    }

    pub(crate) fn preset(self, preset: Preset, host: Option<Host>) -> Self {
        Self { preset: Some(preset), host, ..self }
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

    /// Takes the key from the [provider's usual variable](Preset), unless one is set. That key goes
    /// only to the provider's own address, where building fails without it.
    pub fn key_from_environment(self) -> Self {
        Self { reads_environment: true, ..self }
    }

    /// Sets the prices that give a response its cost, where the server reports none.
    pub fn prices(self, prices: Prices) -> Self {
        Self { prices: Some(prices), ..self }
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

    /// Sets how long the server may send nothing. The default is 300 seconds. It may send
    /// only keep-alives for three times as long.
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
        self.assemble().map_err(ModelError::Config)
    }

    fn assemble(mut self) -> Result<Route, String> {
        if let Some(preset) = self.preset {
            self.protocol = preset.protocol_at(&self.base_url)?.unwrap_or(self.protocol);
        }
        let endpoint = Endpoint::parse(&self.base_url, |path| {
            let path = self.protocol.base_path(path);
            match self.preset {
                Some(preset) => preset.base_path(path),
                None => path,
            }
        })?;
        let needs_key = self.reads_environment && self.api_key.trim().is_empty();
        if let Some(preset) = self.preset.filter(|_| needs_key) {
            self.api_key = preset.key_for(&endpoint)?.unwrap_or_default();
        }
        self.check()?;
        let wire = Wire::new(self.protocol, self.host, self.model.trim(), &endpoint, self.extra);
        let is_azure = self.preset == Some(Preset::Azure);
        let headers = Headers {
            key: self.api_key.trim(),
            key_header: if is_azure { Some("api-key") } else { self.protocol.key_header() },
            custom: &self.headers,
            fixed: self.protocol.headers(),
        };
        let provider = provider::name(self.preset, endpoint.host(), self.protocol);
        let transport = Transport::new(endpoint, headers, self.timeouts)?;
        Ok(Route::new(wire, provider, transport, self.policy, self.prices))
    }

    fn check(&self) -> Result<(), String> {
        let mut reserved = RESERVED.iter().chain(self.protocol.reserved());
        if let Some(field) = reserved.find(|field| self.extra.contains_key(**field)) {
            return Err(format!("the route sets the body field {field:?} itself; remove it"));
        }
        let needs_model = self.protocol.needs_model() || self.preset.is_some();
        let acknowledged = self.policy.counting == Some(Counting::Acknowledged);
        let fault = if self.model.trim().is_empty() && needs_model {
            "this route needs the name of a model; set one"
        } else if acknowledged && !self.protocol.has_extensions() {
            "only the local and litellm routes admit by acknowledgement; choose another admission"
        } else if self.policy.limit == Some(0) {
            "an input token limit of 0 admits nothing; raise it"
        } else if self.timeouts.connect.is_zero() || self.timeouts.idle.is_zero() {
            "a timeout of 0 fails every request; raise it"
        } else if self.prices.is_some_and(|prices| !prices.are_valid()) {
            "a price must be a number of dollars from 0 up; correct it"
        } else {
            return Ok(());
        };
        Err(fault.into())
    }
}

impl fmt::Debug for RouteBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("RouteBuilder");
        builder
            .field("protocol", &self.protocol.name())
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
