//! Forking a session.

use adk_core::ScriptedModel;
use serde_json::{Value, json};

use crate::fixture::{Calls, Effects, SESSION, Served, field, until};

#[tokio::test]
async fn a_fork_undoes_a_turn_and_holds_up_a_repeat_of_its_effect() {
    let effects = Effects::default();
    let model = ScriptedModel::new().call("send", json!({})).say("Sent.").call("send", json!({}));
    let served = Served::agent(effects.agent(model)).await;
    let client = &served.client;
    client.post("turns", json!({"text": "Send"})).await;

    let made = client.post("fork", json!({"at": 0, "sessionId": "s2"})).await;

    assert_eq!(made, (200, json!({"id": "s2", "turns": 0, "undone_turns": 1})));
    client.ok("POST", &format!("{SESSION}2/turns"), json!({"text": "Again"})).await;
    let events = client.ok("GET", &format!("{SESSION}2/events"), Value::Null).await;
    let events = events.as_array().unwrap();
    assert_eq!(field(events, "type")[..3], ["forked", "carried", "input"]);
    assert_eq!(events.last().unwrap()["status"], "waiting");
    assert_eq!(effects.done(), ["send"]);
}

#[tokio::test]
async fn a_fork_that_cannot_be_made_is_refused() {
    let effects = Effects::default();
    let model = ScriptedModel::new().say("Hello.").call("send", json!({})).say("Sent.");
    let served = Served::agent(effects.agent(model)).await;
    let client = &served.client;
    assert_eq!(client.post("fork", json!({})).await.0, 404);
    client.post("turns", json!({"text": "Hi"})).await;

    for (body, status) in [
        (json!({"sessionId": "s"}), 409),
        (json!({"at": 2}), 422),
        (json!({"at": -1}), 422),
        (json!({"turn": 1}), 422),
    ] {
        assert_eq!(client.post("fork", body.clone()).await.0, status, "{body}");
    }
    effects.hold(true);
    let _running = client.stream("POST", "turns", json!({"text": "Send"})).await;
    until(async || effects.done().len() == 1).await;
    assert_eq!(client.post("fork", json!({})).await.0, 409);
    assert_eq!(client.ok("GET", "/sessions", Value::Null).await["total"], 1);
}
