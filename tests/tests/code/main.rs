//! The Python REPLs and code mode, with the real runner, worker and SQLite store.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(target_os = "linux")]
mod cpython;
mod mode;
mod repl;

use std::{path::Path, time::Duration};

use adk_code::{CodeToolset, CodeToolsetBuilder};
use adk_core::{ScriptedModel, ToolResult};
use adk_monty::{MontyExecutorBuilder, Worker};
use adk_runner::{Agent, AgentBuilder};
use adk_session::SqliteStore;
use serde_json::json;

fn python() -> MontyExecutorBuilder {
    MontyExecutorBuilder::new().worker(Worker::at(env!("CARGO_BIN_EXE_python_worker")))
}

fn toolset(python: MontyExecutorBuilder) -> CodeToolsetBuilder {
    CodeToolset::builder(python.build_repl_factory().unwrap()).timeout(Duration::from_secs(120))
}

/// A model that runs each snippet in turn, and then replies.
fn writing(snippets: &[&str]) -> ScriptedModel {
    let call = |model: ScriptedModel, code| model.call("execute_code", json!({"code": code}));
    snippets.iter().fold(ScriptedModel::new(), call).say("Done.")
}

/// An agent that shares nothing with earlier ones but the database in `folder`.
async fn agent(folder: &Path, model: &ScriptedModel, code: CodeToolsetBuilder) -> AgentBuilder {
    let store = SqliteStore::open(folder.join("sessions.sqlite3")).await.unwrap();
    Agent::builder(model.clone()).store(store).toolset(code.build().unwrap())
}

/// Returns the last tool result that the model was shown.
fn last_result(model: &ScriptedModel) -> ToolResult {
    let request = model.requests().pop().unwrap();
    request.messages.iter().flat_map(|message| message.results()).last().unwrap().clone()
}
