//! `/ready`: whether a load balancer should send requests here.

use std::{sync::Arc, time::Duration};

use adk_core::StoreError;
use axum::{extract::State, http::StatusCode, response::Response};
use serde_json::json;
use tokio::time::timeout;

use crate::{
    refusal::Refusal,
    respond,
    service::{Service, Shared},
};

/// A store waits far longer for a database that is away than a load balancer waits for an answer.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) async fn check(State(service): Shared) -> Result<Response, Refusal> {
    let unready = |why: &str| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why);
    let asked = tokio::select! {
        biased;
        () = service.runs.closed() => return Err(unready("this server is shutting down")),
        asked = timeout(PATIENCE, ask_stores(service.clone())) => asked,
    };
    match asked {
        Ok(Ok(())) => Ok(respond::json(&json!({"status": "ready"}))),
        Ok(Err(error)) => {
            tracing::warn!("not ready: {error}");
            Err(unready("the session store cannot be used; the server's log has the cause"))
        }
        Err(_) => Err(unready("the session store does not answer")),
    }
}

/// The route needs no token, so only one question is on its way at a time. That goes on if its
/// client leaves, since a store can only give up on a stuck connection by waiting for it.
async fn ask_stores(service: Arc<Service>) -> Result<(), StoreError> {
    let turn = service.probe.clone().lock_owned().await;
    let asking = tokio::spawn(async move {
        let _turn = turn;
        for app in service.apps.values() {
            app.store.ping().await?;
        }
        Ok(())
    });
    asking.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
}
