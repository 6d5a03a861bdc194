//! The routes and their runs, apart from whatever listens for connections.

use std::{fmt, sync::Arc, time::Duration};

use adk_runner::Worker;
use axum::Router;
use tokio::time::timeout;

use crate::{routes, service::Service};

/// The HTTP API, for a program that has an axum server of its own.
/// [`ServerBuilder::build`](crate::ServerBuilder::build) makes it.
pub struct Api {
    pub(crate) service: Arc<Service>,
    pub(crate) worker: Worker,
    pub(crate) drain: Duration,
}

impl Api {
    /// Returns every route, and the inspector, as a router of axum 0.8. Merge it, or nest it under a
    /// path that ends with a slash.
    ///
    /// Without [tokens](crate::ServerBuilder::tokens), a request is refused unless it has a
    /// [`Caller`](crate::Caller) in its extensions. Its Host and Origin are then checked as on
    /// loopback, so [allow](crate::ServerBuilder::allow_host) the server's name.
    pub fn router(&self) -> Router {
        routes::router(self.service.clone())
    }

    /// Runs the worker until `shutdown` is ready, and then drains all runs as
    /// [`Server::serve`](crate::Server::serve) does. Keep serving the router until this returns.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let runs = &self.service.runs;
        let drain = async {
            shutdown.await;
            runs.close();
            if timeout(self.drain, runs.ended()).await.is_err() {
                runs.cancel_attached();
                runs.ended().await;
            }
        };
        tokio::join!(drain, self.worker.run(runs.closed()));
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").field("apps", &self.service.apps.keys()).finish_non_exhaustive()
    }
}
