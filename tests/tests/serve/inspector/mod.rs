//! The inspector in a real browser.

mod answers;
mod browser;
mod files;
mod questions;
mod reading;
mod runs;
mod sessions;
mod teams;
mod usability;

use adk_core::{Message, ModelResponse, ScriptedModel};
use serde_json::json;

use self::browser::Browser;
use crate::fixture::{Calls, Served};

/// Opens the page at the fixture's session.
async fn open(served: &Served) -> Browser {
    Browser::open(served.client.address(), &address("s")).await
}

/// The address of a session of the user `u`.
fn address(id: &str) -> String {
    format!("#app=assistant&user=u&id={id}")
}

/// Runs a turn in a session of the user `u`.
async fn turn(served: &Served, id: &str, text: &str) {
    let path = format!("/apps/assistant/users/u/sessions/{id}/turns");
    served.client.ok("POST", &path, json!({"text": text})).await;
}

fn noting() -> ScriptedModel {
    ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Noted.")))
}

/// Returns the last message that a model was sent.
fn last_sent(model: &ScriptedModel) -> Message {
    model.requests().pop().unwrap().messages.last().unwrap().clone()
}

/// Returns the last result that a model was sent.
fn told(model: &ScriptedModel) -> String {
    last_sent(model).results().last().unwrap().text().into()
}
