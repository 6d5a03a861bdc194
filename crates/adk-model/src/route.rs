//! One model on one server.

use std::{
    fmt,
    sync::{Arc, Mutex, Once},
};

use adk_core::{
    Model, ModelError, ModelRequest,
    model::{Admission, Counting},
};
use adk_internal::lock;
use tokio::sync::OnceCell;

use crate::{
    http::Transport,
    prices::Prices,
    wire::{Concessions, Counter, Wire},
};

/// A smaller number in an error's words is something else.
const SMALLEST_CONTEXT: u64 = 256;

/// One model on one server. A clone shares its connections and what it learned of the server.
#[derive(Clone)]
pub struct Route(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) wire: Wire,
    pub(crate) provider: &'static str,
    pub(crate) transport: Transport,
    pub(crate) policy: Policy,
    pub(crate) prices: Option<Prices>,
    pub(crate) resolved: OnceCell<Resolved>,
    /// The context that the server has revealed since it was surveyed.
    pub(crate) revealed_context: Mutex<Option<u64>>,
    pub(crate) conceded: Mutex<Concessions>,
    pub(crate) warned_of_tools: Once,
}

/// What the user asked for. Whatever is unset is the server's to say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) counting: Option<Counting>,
    pub(crate) limit: Option<u64>,
    pub(crate) reserve: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Resolved {
    pub(crate) admission: Admission,
    pub(crate) counter: Option<Counter>,
}

impl Route {
    pub(crate) fn new(
        wire: Wire,
        provider: &'static str,
        transport: Transport,
        policy: Policy,
        prices: Option<Prices>,
    ) -> Self {
        let conceded = Mutex::new(wire.known_concessions());
        let (resolved, revealed_context) = Default::default();
        Self(Arc::new(Parts {
            wire,
            provider,
            transport,
            policy,
            prices,
            resolved,
            revealed_context,
            conceded,
            warned_of_tools: Once::new(),
        }))
    }

    /// Remembers the context that an overflow reveals, so that later requests are held to it.
    pub(crate) fn learn_context(&self, request: &ModelRequest, error: &ModelError) {
        if let ModelError::ContextOverflow { limit: Some(limit), .. } = *error
            && limit >= SMALLEST_CONTEXT
            && request.input_token_limit != Some(limit)
        {
            *lock(&self.0.revealed_context) = Some(limit);
        }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("protocol", &self.0.wire.protocol.name())
            .field("base_url", &self.0.transport.endpoint.to_string())
            .field("model", &self.name())
            .finish_non_exhaustive()
    }
}
