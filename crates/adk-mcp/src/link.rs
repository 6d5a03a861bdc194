//! A server across the connections that are made to it.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use crate::{call::HeldCalls, connection::Connection, error::McpError, server::Server};

pub(crate) struct Link {
    pub(crate) server: Server,
    pub(crate) held: HeldCalls,
    current: Mutex<Option<Arc<Connection>>>,
}

impl Link {
    pub(crate) fn new(server: Server) -> Self {
        Self { server, held: HeldCalls::default(), current: Mutex::default() }
    }

    /// Returns a live connection within the connect timeout, replacing one that is dead or stuck.
    /// A replaced connection closes once the calls that still wait on it have ended.
    pub(crate) async fn connection(&self) -> Result<Arc<Connection>, McpError> {
        let server = &self.server;
        let deadline = Instant::now() + server.connect_timeout;
        let Ok(mut current) = timeout_at(deadline, self.current.lock()).await else {
            let problem = format!("it did not answer within {:?}", server.connect_timeout);
            return Err(McpError::unavailable(&server.name, problem));
        };
        if let Some(connection) = &*current {
            if connection.is_alive(server.connect_timeout / 4).await {
                return Ok(Arc::clone(connection));
            }
            tracing::warn!(server = server.name, "the MCP server stopped answering; reconnecting");
            *current = None;
            server.revision.fetch_add(1, SeqCst);
        }
        match Connection::open(server, deadline).await {
            Ok(connection) => Ok(Arc::clone(current.insert(Arc::new(connection)))),
            Err(problem) => Err(McpError::unavailable(&server.name, problem)),
        }
    }
}
