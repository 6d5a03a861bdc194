//! Steering, cancelling, approving, following and draining.

use std::time::Duration;

use adk_core::{MemoryStore, ModelResponse, ScriptedModel};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
    serving::{Client, Response},
};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::fixture::{Calls, Effects, SESSION, Served, field, go, say, server, until};

/// Two servers on one store, and a run on the first whose tool is held.
async fn mid_effect(model: &ScriptedModel) -> ([Served; 2], Effects, Response) {
    let (effects, store) = (Effects::default(), MemoryStore::new());
    let replica = || Served::agent(effects.agent(model.clone()).store(store.clone()));
    let replicas = [replica().await, replica().await];
    effects.hold(true);
    let run = replicas[0].client.stream("POST", "turns", go()).await;
    until(async || !effects.done().is_empty()).await;
    (replicas, effects, run)
}

fn sending() -> ScriptedModel {
    ScriptedModel::new().call("send", json!({})).say("Sent.")
}

async fn stops_listening(client: &Client) {
    until(async || TcpStream::connect(client.address()).await.is_err()).await;
}

#[tokio::test]
async fn a_busy_session_is_a_conflict_on_every_replica() {
    let (replicas, effects, run) = mid_effect(&sending()).await;
    for Served { client, .. } in &replicas {
        assert_eq!(client.call("POST", "/run", say("Too.")).await.0, 409);
        assert_eq!(client.call("POST", "/run_sse", say("Too.")).await.0, 409);
        assert_eq!(client.post("resume", json!({})).await.0, 409);
        assert_eq!(client.call("PATCH", SESSION, json!({"stateDelta": {}})).await.0, 409);
        assert_eq!(client.call("DELETE", SESSION, Value::Null).await.0, 409);
    }
    effects.hold(false);
    assert_eq!(run.events().await.unwrap().pop().unwrap()["status"], "completed");
}

#[tokio::test]
async fn a_run_is_steered_through_any_replica() {
    let model = sending();
    let (replicas, effects, run) = mid_effect(&model).await;
    for (replica, text) in replicas.iter().zip(["Be brief.", "In French."]) {
        assert_eq!(replica.client.post("steer", json!({"text": text})).await.0, 202);
        assert_eq!(replica.client.post("steer", json!({"text": "x".repeat(2_001)})).await.0, 422);
    }
    effects.hold(false);
    let mut events = run.events().await.unwrap();
    events.retain(|event| event["type"] == "steered");
    assert_eq!(field(&events, "text"), ["Be brief.", "In French."]);
    assert!(model.requests()[1].messages.last().unwrap().text().contains("In French."));
    for replica in &replicas {
        assert_eq!(replica.client.post("steer", json!({"text": "Late."})).await.0, 409);
        assert_eq!(replica.client.post("cancel", Value::Null).await.0, 409);
    }
}

#[tokio::test]
async fn cancelling_lets_a_tool_finish_and_stopping_leaves_it_in_doubt() {
    for stop in [false, true] {
        let ([_first, other], effects, run) = mid_effect(&sending()).await;
        assert_eq!(other.client.post("cancel", json!({"stop": stop})).await.0, 202);
        effects.hold(stop);
        assert_eq!(run.events().await.unwrap().pop().unwrap()["status"], "cancelled");
        assert_eq!(other.client.list("receipts").await[0]["in_doubt"], stop);
    }
}

#[tokio::test]
async fn a_client_that_hangs_up_does_not_interrupt_an_effect() {
    let model = sending();
    let ([served, _], effects, run) = mid_effect(&model).await;
    drop(run);
    assert_eq!(served.client.list("receipts").await, [] as [Value; 0]);
    effects.hold(false);
    assert_eq!(served.client.ending().await, "cancelled");
    assert_eq!(field(&served.client.list("receipts").await, "status"), ["returned"]);

    let (_, resumed) = served.client.post("resume", Value::Null).await;
    assert_eq!(resumed.as_array().unwrap().last().unwrap()["text"], "Sent.");
    assert_eq!(effects.done(), ["send"]);
}

#[tokio::test]
async fn a_client_that_hangs_up_closes_the_connection_to_the_model() {
    let model = Server::answering(|_| Reply::text("Thinking").then_hang());
    let route = Kind::Local.builder(&model.url(), "m").build().unwrap();
    let served = Served::agent(Effects::default().agent(route)).await;
    served.client.ok("POST", SESSION, Value::Null).await;
    for (path, runs) in [("/run", 1), ("/run_sse", 2)] {
        let body = say("Think.");
        let read = async { served.client.send("POST", path, &body).await?.text().await };
        tokio::select! {
            answer = read => panic!("{answer:?}"),
            () = model.until(|model| model.requests().len() == runs) => {}
        }
        model.until(|model| model.hangups() == runs).await;
        assert_eq!(served.client.ending().await, "cancelled");
    }
}

#[tokio::test]
async fn a_waiting_call_is_approved_or_denied_once() {
    for (route, done) in [("approve", &["publish"][..]), ("deny", &[])] {
        let (effects, model) =
            (Effects::default(), ScriptedModel::new().call("publish", json!({})));
        let Served { client, .. } = &Served::agent(effects.agent(model.say("Over."))).await;
        client.post("turns", go()).await;
        let call =
            json!({"call": client.list("events").await.pop().unwrap()["waiting"][0]["call"]["id"]});
        assert_eq!(client.post(route, json!({"call": "nothing"})).await.0, 422);
        assert_eq!(client.post("resume", json!({"aprove": []})).await.0, 422);
        assert_eq!(client.post(route, call.clone()).await.0, 200);
        assert_eq!(client.post(route, call).await.0, 422);
        assert_eq!((client.ending().await, &effects.done()[..]), (json!("completed"), done));
    }
}

#[tokio::test]
async fn an_approval_reaches_a_run_that_is_still_going() {
    let calls = ModelResponse::calls([("send", json!({})), ("publish", json!({}))]);
    let ([_first, other], effects, run) =
        mid_effect(&ScriptedModel::new().then(calls).say("Both.")).await;
    let asked = async || {
        other.client.list("events").await.into_iter().find(|it| it["type"] == "approval_requested")
    };
    until(async || asked().await.is_some()).await;
    assert_eq!(other.client.post("approve", json!({"call": "nothing"})).await.0, 422);
    let call = json!({"call": asked().await.unwrap()["call"]["id"]});
    assert_eq!(other.client.post("approve", call).await.0, 202);
    effects.hold(false);
    assert_eq!(run.events().await.unwrap().pop().unwrap()["status"], "completed");
    assert_eq!(effects.done(), ["send", "publish"]);
}

#[tokio::test]
async fn an_uncertain_effect_is_listed_until_it_is_settled() {
    let model = ScriptedModel::new().call("charge", json!({"cents": 5})).say("Perhaps.");
    let Served { client, .. } = &Served::agent(Effects::default().agent(model)).await;
    client.post("turns", go()).await;
    let receipt = client.list("receipts").await.remove(0);
    let id = receipt["call"]["id"].as_str().unwrap();
    assert_eq!(
        (&receipt["in_doubt"], &receipt["call"]["arguments"]),
        (&json!(true), &json!(r#"{"cents":5}"#))
    );
    let listed = async || client.ok("GET", "/sessions", Value::Null).await["sessions"][0].take();
    assert_eq!(
        (&listed().await["in_doubt"], &listed().await["title"]),
        (&json!([id]), &json!("Go."))
    );

    assert_eq!(client.post("resume", json!({"settle": {id: true}})).await.0, 200);
    let receipt = client.list("receipts").await.remove(0);
    assert_eq!(
        (&receipt["in_doubt"], &receipt["settled"]["happened"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(listed().await["in_doubt"], json!([]));
}

#[tokio::test]
async fn a_started_effect_is_in_doubt_where_its_run_is_not_known_to_live() {
    let ([first, other], effects, run) = mid_effect(&sending()).await;
    let call = first.client.list("events").await.pop().unwrap()["call"]["id"].take();
    let listed = async |served: &Served| {
        let session = served.client.ok("GET", "/sessions", Value::Null).await["sessions"][0].take();
        json!([session["status"], session["in_doubt"]])
    };
    assert_eq!(listed(&first).await, json!(["running", []]));
    assert_eq!(listed(&other).await, json!(["unfinished", [call]]));

    effects.hold(false);
    run.events().await.unwrap();
    assert_eq!(listed(&other).await, json!(["completed", []]));
}

#[tokio::test]
async fn changes_of_state_hide_neither_a_title_nor_a_waiting_call() {
    let model = ScriptedModel::new().call("publish", json!({}));
    let Served { client, .. } = &Served::agent(Effects::default().agent(model)).await;
    let change_state = async || {
        for n in 0..5 {
            client.ok("PATCH", SESSION, json!({"stateDelta": {"n": n}})).await;
        }
    };
    client.ok("POST", SESSION, Value::Null).await;
    change_state().await;
    client.post("turns", go()).await;
    change_state().await;
    let listed = client.ok("GET", "/sessions", Value::Null).await["sessions"][0].take();
    assert_eq!((&listed["title"], &listed["status"]), (&json!("Go."), &json!("waiting")));
}

#[tokio::test]
async fn a_follower_gets_each_event_after_its_position_once() {
    let ([_first, other], effects, run) = mid_effect(&sending()).await;
    let again = other.client.with("last-event-id", "2");
    let mut followers = [
        other.client.stream("GET", "events?after=2", Value::Null).await,
        again.stream("GET", "events", Value::Null).await,
    ];
    effects.hold(false);
    run.events().await.unwrap();
    let log = other.client.list("events").await;
    assert_eq!(other.client.list("events?after=2").await, log[2..]);

    for follower in &mut followers {
        for event in &log[2..] {
            assert_eq!(follower.event().await.unwrap().as_ref(), Some(event));
        }
    }
    other.client.ok("DELETE", SESSION, Value::Null).await;
    for follower in followers {
        assert_eq!(field(&follower.events().await.unwrap(), "detail"), ["the session was deleted"]);
    }
}

#[tokio::test]
async fn a_drain_lets_runs_finish_and_ends_followers() {
    let ([served, _], effects, run) = mid_effect(&sending()).await;
    let client = served.client.clone();
    let follower = client.stream("GET", "events", Value::Null).await;
    let drained = served.drain();
    stops_listening(&client).await;
    follower.events().await.unwrap();
    assert!(!drained.is_finished());
    effects.hold(false);
    assert_eq!(run.events().await.unwrap().pop().unwrap()["status"], "completed");
    drained.await.unwrap();
}

#[tokio::test]
async fn a_drain_that_runs_out_of_time_cancels_but_waits_for_the_tool() {
    let effects = Effects::default();
    let served =
        Served::start(server(effects.agent(sending())).drain_timeout(Duration::ZERO)).await;
    effects.hold(true);
    let run = served.client.stream("POST", "turns", go()).await;
    until(async || !effects.done().is_empty()).await;
    let drained = served.drain();
    // The server shares this thread, so its timer of zero has fired before this one does.
    for _ in 0..3 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(!drained.is_finished());
    effects.hold(false);
    let events = run.events().await.unwrap();
    assert_eq!(field(&events[events.len() - 2..], "status"), ["returned", "cancelled"]);
    drained.await.unwrap();
}
