//! The limits on what clients send, hold and leave unread.

use std::time::Duration;

use adk_core::{ModelResponse, ScriptedModel};
use adk_runner::Agent;
use adk_server::ServerBuilder;
use serde_json::{Value, json};

use crate::fixture::{Calls, Effects, SESSION, Served, go, server, until};

const OTHER: &str = "/apps/assistant/users/u/sessions/other/turns";

fn answering(text: String) -> ServerBuilder {
    server(Agent::builder(ScriptedModel::from_fn(move |_| Ok(ModelResponse::text(&text)))))
}

#[tokio::test]
async fn a_large_body_is_refused_whether_or_not_it_declares_its_length() {
    let Served { client, .. } =
        &Served::start(answering("Yes.".into()).max_body_bytes(1_000)).await;
    let status = async |headers: (&str, &str), body: &[u8]| {
        client.with(headers.0, headers.1).send_bytes("POST", OTHER, body).await.unwrap().status
    };
    assert_eq!(status(("content-length", "1001"), b"").await, 413, "without waiting for the body");
    let chunk = format!("3e9\r\n{}\r\n", " ".repeat(1_001));
    assert_eq!(status(("transfer-encoding", "chunked"), chunk.as_bytes()).await, 413);
    assert_eq!(status(("accept", "*/*"), &vec![b' '; 20 << 20]).await, 413, "after sending it all");
    assert_eq!(
        status(("accept", "*/*"), format!("{:1000}", go().to_string()).as_bytes()).await,
        200
    );
}

#[tokio::test]
async fn nesting_and_the_number_of_values_are_limited() {
    let Served { client, .. } = &Served::start(answering("Yes.".into())).await;
    let status = async |value: String| {
        let body = format!("\u{feff}{{\"text\": \"Go.\", \"state\": {{\"k\": {value}}}}}");
        client.send_bytes("POST", OTHER, body.as_bytes()).await.unwrap().status
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(status(nested(98)).await, 200);
    assert_eq!(status(nested(99)).await, 422);
    assert_eq!(status(nested(100_000)).await, 422);
    assert_eq!(status(json!(format!("\\\"{}", nested(500))).to_string()).await, 200);
    assert_eq!(status(format!("[{}0]", "0,".repeat(1_000_000))).await, 413);
}

#[tokio::test]
async fn a_string_is_never_read_as_more_json() {
    let Served { client, .. } = &Served::start(answering("Yes.".into())).await;
    for key in ["$serde_json::private::RawValue", r"\u0024serde_json::private::RawValue"] {
        let body = format!(r#"{{"k": {{"{key}" : "[0, 0]"}}}}"#);
        let response = client.send_bytes("POST", SESSION, body.as_bytes()).await.unwrap();
        assert_eq!(response.status, 422, "{key}");
    }
    let state = json!({"k": "$serde_json::private::RawValue", "next": 1});
    assert_eq!(client.ok("POST", SESSION, state.clone()).await["state"], state);
}

#[tokio::test]
async fn the_events_of_a_new_session_are_limited() {
    let Served { client, .. } = &Served::start(answering("Yes.".into())).await;
    let body = json!({"sessionId": "s", "events": vec![json!({}); 10_001]});
    let (status, answer) = client.call("POST", "/apps/assistant/users/u/sessions", body).await;
    assert_eq!((status, &answer["detail"][0]["loc"]), (422, &json!(["body", "events"])));
    assert_eq!(client.call("GET", SESSION, Value::Null).await.0, 404);
}

#[tokio::test]
async fn a_run_keeps_its_place_until_its_tool_has_finished() {
    let (effects, model) = (Effects::default(), ScriptedModel::new().call("send", json!({})));
    let server = server(effects.agent(model.say("Sent.").say("Next."))).max_runs(1);
    let Served { client, .. } = &Served::start(server).await;
    effects.hold(true);
    let run = client.stream("POST", "turns", go()).await;
    until(async || !effects.done().is_empty()).await;
    drop(run);
    let refused = client.send("POST", OTHER, &go()).await.unwrap();
    assert_eq!((refused.status, refused.header("retry-after")), (429, Some("1")));
    assert_eq!(
        client.post("cancel", Value::Null).await.0,
        202,
        "a full server can be told to stop"
    );
    effects.hold(false);
    until(async || client.call("POST", OTHER, go()).await.0 == 200).await;
}

#[tokio::test]
async fn followers_are_limited_and_free_their_places() {
    let Served { client, .. } = &Served::start(answering("Yes.".into()).max_followers(1)).await;
    client.ok("POST", SESSION, Value::Null).await;
    let (follower, path) =
        (client.with("accept", "text/event-stream"), format!("{SESSION}/events"));
    let follow = async || follower.send("GET", &path, &Value::Null).await.unwrap();
    let first = follow().await;
    assert_eq!((first.status, follow().await.status), (200, 429));
    drop(first);
    until(async || follow().await.status == 200).await;
}

#[tokio::test]
async fn a_client_that_stops_reading_holds_up_nothing_and_is_cut_off() {
    let server = answering("x".repeat(12 << 20)).max_runs(1).client_timeout(Duration::from_secs(5));
    let Served { client, .. } = &Served::start(server).await;
    let unread = client.stream("POST", "turns", go()).await;
    let listed = async || client.ok("GET", "/sessions", Value::Null).await["sessions"][0].take();
    until(async || listed().await["status"] == "completed").await;
    until(async || client.post("resume", json!({"approve": ["nothing"]})).await.0 == 422).await;
    assert!(unread.text().await.is_err(), "the response must not look complete");
}

#[tokio::test]
async fn a_body_that_never_arrives_times_out() {
    let server = answering("Yes.".into()).client_timeout(Duration::from_secs(2));
    let Served { client, .. } = &Served::start(server).await;
    let response = client.with("content-length", "10").send_bytes("POST", OTHER, b"{").await;
    assert_eq!(response.unwrap().status, 408);
}

#[tokio::test]
async fn the_bodies_that_are_arriving_share_a_limit() {
    let Served { client, .. } =
        &Served::start(answering("Yes.".into()).max_body_bytes(1_000)).await;
    let slow = client.with("content-length", "1000");
    let uploads = (0..9).map(|_| Box::pin(slow.send_bytes("POST", OTHER, &[b' '; 999])));

    let (first, _, others) = futures_util::future::select_all(uploads).await;

    assert_eq!(first.unwrap().status, 429);
    drop(others);
    until(async || client.call("POST", OTHER, go()).await.0 == 200).await;
}

#[tokio::test]
async fn a_head_may_have_64_kib() {
    let Served { client, .. } = &Served::start(answering("Yes.".into())).await;
    for (bytes, status) in [(65_000, 200), (65_536, 431), (100_000, 431), (4_000_000, 431)] {
        let padded = client.with("cookie", &"x".repeat(bytes));
        assert_eq!(padded.send("GET", "/health", &Value::Null).await.unwrap().status, status);
    }
}
