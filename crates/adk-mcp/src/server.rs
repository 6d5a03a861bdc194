//! A server across the connections that are made to it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use crate::{
    McpError, call::Held, child::Program, connection::Connection, http::Endpoint, redact::Secrets,
};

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
    pub(crate) held: Held,
    current: Mutex<Option<Arc<Connection>>>,
}

impl Server {
    pub(crate) fn new(
        name: String,
        route: Route,
        secrets: Secrets,
        timeout: Duration,
        connect_timeout: Duration,
    ) -> Self {
        let (revision, held, current) = Default::default();
        Self { name, route, secrets, timeout, connect_timeout, revision, held, current }
    }

    /// Returns a live connection within the connect timeout, replacing one that is dead or stuck.
    /// A replaced connection closes once the calls that still wait on it have ended.
    pub(crate) async fn connection(&self) -> Result<Arc<Connection>, McpError> {
        let deadline = Instant::now() + self.connect_timeout;
        let Ok(mut current) = timeout_at(deadline, self.current.lock()).await else {
            let problem = format!("it did not answer within {:?}", self.connect_timeout);
            return Err(McpError::unavailable(&self.name, problem));
        };
        if let Some(connection) = &*current {
            if connection.is_alive(self.connect_timeout / 4).await {
                return Ok(Arc::clone(connection));
            }
            tracing::warn!(server = self.name, "the MCP server stopped answering; reconnecting");
            *current = None;
            self.revision.fetch_add(1, SeqCst);
        }
        match Connection::open(self, deadline).await {
            Ok(connection) => Ok(Arc::clone(current.insert(Arc::new(connection)))),
            Err(problem) => Err(McpError::unavailable(&self.name, problem)),
        }
    }
}
