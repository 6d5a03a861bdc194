//! `/ready`, as a load balancer sees it.

use adk_core::ScriptedModel;
use adk_runner::Agent;
use adk_session::SqliteStore;
use serde_json::{Value, json};

use crate::fixture::{Calls, Served, server};

#[tokio::test]
async fn a_server_is_ready_while_its_store_works_and_healthy_without_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
    let server = server(Agent::builder(ScriptedModel::new()).store(store.clone()));
    let tokens = "a-token-that-nobody-sends admin".parse().unwrap();
    let Served { client, .. } = &Served::start(server.tokens(tokens)).await;
    assert_eq!(client.ok("GET", "/ready", Value::Null).await, json!({"status": "ready"}));

    store.close().await;

    let (status, answer) = client.call("GET", "/ready", Value::Null).await;
    assert_eq!(status, 503);
    assert!(answer["detail"].as_str().unwrap().contains("session store"), "{answer}");
    client.ok("GET", "/health", Value::Null).await;
}
