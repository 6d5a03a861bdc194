//! The Python workers that a server keeps.
#![cfg(target_os = "linux")]

use adk_tests::{
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::{Calls, until};

struct Python {
    replica: Replica,
    _kept: (Server, TempDir),
}

impl Python {
    /// Starts a server whose model runs each message as Python.
    async fn start(config: &str) -> Self {
        let model = Server::answering(|request| match request.last_role() {
            "user" => Reply::call("execute_code", json!({"code": request.last_text()})),
            _ => Reply::text("Done."),
        });
        let config = format!("model.base_url = {:?}\nsession.store = 'db'\n{config}", model.url());
        let folder = tempfile::tempdir().unwrap();
        let mut command = Replica::command(folder.path(), &config).unwrap();
        Self { replica: Replica::start(&mut command).await.unwrap(), _kept: (model, folder) }
    }

    async fn run(&self, session: usize, code: &str) -> Value {
        let turns = format!("/apps/assistant/users/u/sessions/{session}/turns");
        let events = self.replica.client().ok("POST", &turns, json!({"text": code})).await;
        let receipt = events.as_array().unwrap().iter().find(|event| event["type"] == "receipt");
        receipt.unwrap()["result"]["content"]["result"].clone()
    }

    async fn has_workers(&self, count: usize) {
        until(async || self.replica.children().unwrap().len() == count).await;
    }
}

#[tokio::test]
async fn many_small_workers_are_kept_and_a_deleted_sessions_is_not() {
    let python = Python::start("").await;
    for session in 0..20 {
        python.run(session, "n = 1").await;
    }
    python.has_workers(20).await;
    python.replica.client().ok("DELETE", "/apps/assistant/users/u/sessions/7", Value::Null).await;
    python.has_workers(19).await;
}

#[tokio::test]
async fn workers_over_a_limit_end_and_their_variables_come_back() {
    for limit in ["code.idle_memory_mb = 60", "code.max_workers = 2"] {
        let python = Python::start(limit).await;
        for session in 0..4 {
            python.run(session, "text = 'x' * 20_000_000").await;
        }
        python.has_workers(2).await;
        assert_eq!(python.run(0, "len(text)").await, 20_000_000, "{limit}");
    }
}
