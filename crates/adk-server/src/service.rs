//! What the handlers share.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use adk_core::SessionStore;
use adk_runner::Agent;
use axum::{body::Body, extract::State, http::StatusCode};
use tokio::{sync::Mutex, time::timeout};

use crate::{
    access::Access, body::Room, caller::Caller, places::Places, refusal::Refusal, runs::Runs,
    shares::Holding,
};

pub(crate) struct Service {
    pub(crate) apps: BTreeMap<String, App>,
    pub(crate) access: Arc<Access>,
    pub(crate) runs: Arc<Runs>,
    pub(crate) followers: Places,
    pub(crate) bodies: Room,
    pub(crate) uploads: Room,
    /// How long a client may keep the server waiting.
    pub(crate) client_timeout: Duration,
    /// Held while the stores are asked whether they are ready.
    pub(crate) probe: Arc<Mutex<()>>,
}

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) agent: Agent,
    pub(crate) store: Arc<dyn SessionStore>,
}

pub(crate) type Shared = State<Arc<Service>>;

impl Service {
    pub(crate) fn app(&self, name: &str) -> Result<&App, Refusal> {
        self.apps.get(name).ok_or_else(|| {
            let known: Vec<_> = self.apps.keys().collect();
            Refusal::not_found(format!("App not found: {name}; this server has {known:?}"))
        })
    }

    /// Returns a body, and the memory that it takes of its `room`.
    pub(crate) async fn read_body(
        &self,
        body: Body,
        room: &Room,
        caller: &Caller,
    ) -> Result<(Vec<u8>, Holding), Refusal> {
        let (user, quota) = (caller.user().unwrap_or_default(), self.access.quota(caller));
        let limit = self.client_timeout;
        timeout(limit, room.receive(body, user, quota)).await.map_err(|_| {
            let why = format!("the body did not arrive within {limit:?}");
            Refusal::new(StatusCode::REQUEST_TIMEOUT, why)
        })?
    }
}
