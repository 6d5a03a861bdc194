//! What is known of a server, whatever the connection.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use crate::{child::Program, http::Endpoint, redact::Secrets};

pub(crate) enum Route {
    Stdio(Program),
    Http(Endpoint),
}

pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) route: Route,
    pub(crate) secrets: Secrets,
    pub(crate) timeout: Duration,
    pub(crate) connect_timeout: Duration,
    /// Grows whenever its tools may have changed.
    pub(crate) revision: Arc<AtomicU64>,
}
