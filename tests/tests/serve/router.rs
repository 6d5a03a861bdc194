//! The API inside a program's own axum server.

use adk_core::ScriptedModel;
use adk_runner::Agent;
use adk_server::Caller;
use adk_tests::serving::Client;
use axum::{Extension, Router, extract::Request, middleware::map_request, routing::get};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::fixture::{Calls, Effects, SESSION, go, server, until};

async fn serve(router: Router) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    client
}

async fn text(client: &Client, path: &str) -> String {
    client.send("GET", path, &Value::Null).await.unwrap().text().await.unwrap()
}

/// Stands for a program's own login.
async fn log_in(mut request: Request) -> Request {
    if let Some(user) = request.headers().get("cookie") {
        let caller = Caller::User(user.to_str().unwrap().into());
        request.extensions_mut().insert(caller);
    }
    request
}

#[tokio::test]
async fn a_program_nests_the_api_and_says_who_calls() {
    let api = server(Agent::builder(ScriptedModel::new().say("Hello."))).build().unwrap();
    let own = Router::new().route("/", get(async || "home")).fallback(async || "lost");
    let client = serve(own.nest("/agents/", api.router().layer(map_request(log_in)))).await;
    let turns = format!("/agents{SESSION}/turns");

    assert_eq!(client.call("POST", &turns, go()).await.0, 401);
    assert_eq!(client.with("cookie", "v").call("POST", &turns, go()).await.0, 403);
    let user = client.with("cookie", "u");
    assert_eq!(user.with("origin", "http://foreign.test").call("POST", &turns, go()).await.0, 403);
    assert_eq!(user.ok("POST", &turns, go()).await[2]["text"], "Hello.");

    assert!(text(&client, "/agents/").await.contains("inspector/main.js"));
    assert!(text(&client, "/agents/inspector/main.js").await.contains("import"));
    assert_eq!(text(&client, "/").await, "home");
    assert_eq!(text(&client, "/agents/nothing").await, "lost");
}

#[tokio::test]
async fn with_tokens_only_a_token_counts() {
    let tokens = "token-of-the-user-u user u".parse().unwrap();
    let api = server(Agent::builder(ScriptedModel::new())).tokens(tokens).build().unwrap();
    let own = Router::new().fallback(async || "lost");
    let client = serve(own.merge(api.router()).layer(Extension(Caller::Admin))).await;
    let client = client.with("host", "agents.test");
    assert_eq!(client.call("GET", "/sessions", Value::Null).await.0, 401);
    let user = client.with("authorization", "Bearer token-of-the-user-u");
    assert_eq!(user.ok("GET", "/sessions", Value::Null).await["user"], "u");
}

#[tokio::test]
async fn a_drain_finishes_runs_while_the_server_is_no_longer_ready() {
    let (effects, model) = (Effects::default(), ScriptedModel::new().call("send", json!({})));
    let api = server(effects.agent(model.say("Sent."))).build().unwrap();
    let client = serve(api.router().layer(Extension(Caller::Admin))).await;
    effects.hold(true);
    let run = client.stream("POST", "turns", go()).await;
    until(async || !effects.done().is_empty()).await;

    let drain = tokio::spawn(api.run(async {}));

    until(async || client.call("GET", "/ready", Value::Null).await.0 == 503).await;
    assert!(!drain.is_finished());
    effects.hold(false);
    assert_eq!(run.events().await.unwrap().pop().unwrap()["text"], "Sent.");
    drain.await.unwrap();
}
