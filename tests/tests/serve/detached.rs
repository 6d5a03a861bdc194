//! Runs that go on without their client, and messages that wait.

use std::time::Duration;

use adk_core::{MemoryStore, ScriptedModel};
use adk_tests::{
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};

use crate::fixture::*;

fn detached() -> Value {
    json!({"text": "Go.", "detach": true})
}

fn calling(tool: &str) -> ScriptedModel {
    ScriptedModel::new().call(tool, json!({})).say("Done.").say("Done again.")
}

#[tokio::test]
async fn a_detached_turn_is_accepted_at_once_and_can_be_asked_for_again() {
    let effects = Effects::default();
    let served = Served::agent(effects.agent(calling("send"))).await;
    let client = served.client.with("idempotency-key", "k");
    effects.hold(true);

    let accepted = (202, json!({"status": "accepted", "after": 0}));
    assert_eq!(client.post("turns", detached()).await, accepted);
    until(async || effects.done() == ["send"]).await;
    assert_eq!(client.post("turns", detached()).await, accepted);
    assert_eq!(served.client.post("turns", detached()).await.0, 409);
    let listed = &client.ok("GET", "/sessions", Value::Null).await["sessions"][0];
    assert_eq!((&listed["status"], &listed["in_doubt"]), (&json!("running"), &json!([])));

    effects.hold(false);
    assert_eq!(client.ending().await, "completed");
    assert_eq!(effects.done(), ["send"]);
    assert_eq!(client.post("turns", json!({"text": " ", "detach": true})).await.0, 422);
}

#[tokio::test]
async fn a_decision_can_be_detached() {
    for (route, done) in [("approve", 1), ("deny", 0), ("resume", 1)] {
        let effects = Effects::default();
        let served = Served::agent(effects.agent(calling("publish"))).await;
        let (_, events) = served.client.post("turns", go()).await;
        let ended = events.as_array().unwrap().last().unwrap();
        let call = &ended["waiting"][0]["call"]["id"];

        let body = match route {
            "resume" => json!({"approve": [call], "detach": true}),
            _ => json!({"call": call, "detach": true}),
        };
        let (status, answer) = served.client.post(route, body).await;
        assert_eq!((status, &answer["after"]), (202, &ended["seq"]));
        assert_eq!(served.client.ending().await, "completed");
        assert_eq!(effects.done().len(), done);
    }
}

#[tokio::test]
async fn a_drain_hands_a_detached_run_over_even_if_its_tool_outlasts_the_drain() {
    let (effects, store, model) = (Effects::default(), MemoryStore::new(), calling("send"));
    let replica = || server(effects.agent(model.clone()).store(store.clone()));
    let leaving = Served::start(replica().drain_timeout(Duration::ZERO)).await;
    effects.hold(true);
    leaving.client.post("turns", detached()).await;
    until(async || effects.done() == ["send"]).await;

    let (client, drained) = (leaving.client.clone(), leaving.drain());
    until(async || client.send("GET", "/health", &Value::Null).await.is_err()).await;
    effects.hold(false);
    drained.await.unwrap();

    let next = Served::start(replica()).await;
    assert_eq!(next.client.ending().await, "completed");
    let events = next.client.list("events?after=4").await;
    assert_eq!(field(&events, "type"), ["handed_over", "claimed", "resumed", "reply", "ended"]);
    assert_eq!(effects.done(), ["send"]);
}

#[tokio::test]
async fn a_message_for_a_busy_session_is_queued_and_can_be_withdrawn() {
    let effects = Effects::default();
    let served = Served::agent(effects.agent(calling("send"))).await;
    let client = &served.client;
    effects.hold(true);
    client.post("turns", detached()).await;

    let queued = |text: &str| json!({"text": text, "queue": true});
    let answer = client.with("idempotency-key", "a/b c").post("turns", queued("No.")).await;
    assert_eq!(answer, (202, json!({"status": "queued", "key": "a/b c"})));
    let (_, kept) = client.post("turns", queued("Next.")).await;
    assert_eq!(client.list("queue").await[1]["message"]["parts"], json!([{"text": "Next."}]));
    for status in [200, 404] {
        let path = format!("{SESSION}/queue/a%2Fb%20c");
        assert_eq!(client.call("DELETE", &path, Value::Null).await.0, status);
    }

    effects.hold(false);
    until(async || client.list("events").await.pop().unwrap()["text"] == "Done again.").await;
    let mut inputs = client.list("events").await;
    inputs.retain(|event| event["type"] == "input");
    assert_eq!(field(&inputs, "key"), ["", kept["key"].as_str().unwrap()]);
    assert!(client.list("queue").await.is_empty());
}

#[tokio::test]
async fn a_turn_that_no_server_has_taken_up_can_be_cancelled() {
    let store = MemoryStore::new();
    let agent = || Effects::default().agent(ScriptedModel::new().hang()).store(store.clone());
    let leaving = Served::agent(agent()).await;
    leaving.client.post("turns", detached()).await;
    leaving.drain().await.unwrap();

    let idle = Served::start(server(agent()).worker(false)).await;
    assert_eq!(idle.client.post("cancel", json!({})).await.0, 202);
    assert_eq!(field(&idle.client.list("events").await, "type"), ["input", "handed_over", "ended"]);
    assert_eq!(idle.client.ending().await, "cancelled");
    assert_eq!(idle.client.post("cancel", json!({})).await.0, 409);
}

#[tokio::test]
async fn adk_serve_shows_a_follower_the_deltas_and_finishes_the_run_after_a_kill() {
    let model = Server::start([
        Reply::text("Half of it").unfinished().then_hang(),
        Reply::text("All of it."),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let mut command = crate::command::command(folder.path(), &model);
    let mut first = Replica::start(&mut command).await.unwrap();
    assert_eq!(first.client().post("turns", detached()).await.0, 202);

    let mut follower = first.client().stream("GET", "events", Value::Null).await;
    assert_eq!(follower.event().await.unwrap().unwrap()["type"], "input");
    assert_eq!(follower.event().await.unwrap().unwrap()["type"], "delta");
    first.kill().await.unwrap();

    let second = Replica::start(&mut command).await.unwrap();
    assert_eq!(second.client().ending().await, "completed");
    assert_eq!(second.client().list("events").await.pop().unwrap()["text"], "All of it.");
}
