//! What one user can and cannot take from the others.

use adk_core::{ModelResponse, ScriptedModel};
use adk_runner::Agent;
use adk_server::ServerBuilder;
use adk_tests::serving::{Client, Response};
use futures_util::future::select_all;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::fixture::{Calls, Effects, Served, go, server, until};

const TOKENS: &str =
    "token-of-the-admin admin\ntoken-of-the-ada user ada\ntoken-of-the-bob user bob";

fn answering() -> ServerBuilder {
    server(Agent::builder(ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Yes.")))))
}

/// A server whose runs last until the effects are released.
fn holding(effects: &Effects) -> ServerBuilder {
    effects.hold(true);
    server(effects.agent(ScriptedModel::from_fn(|request| {
        Ok(match request.messages.len() {
            1 => ModelResponse::calls([("send", json!({}))]),
            _ => ModelResponse::text("Sent."),
        })
    })))
}

fn bearing(served: &Served, name: &str) -> Client {
    let client = served.client.with("authorization", &format!("Bearer token-of-the-{name}"));
    client.with("accept", "text/event-stream")
}

fn path(user: &str, rest: &str) -> String {
    format!("/apps/assistant/users/{user}/sessions/{rest}")
}

/// Starts runs of new sessions until one is refused.
async fn fill(client: &Client, user: &str) -> (Vec<Response>, String) {
    let mut runs = Vec::new();
    loop {
        let turns = path(user, &format!("{}/turns", adk_internal::random_id()));
        let response = client.send("POST", &turns, &go()).await.unwrap();
        if response.status != 200 {
            assert_eq!(response.status, 429);
            return (runs, response.text().await.unwrap());
        }
        runs.push(response);
    }
}

#[tokio::test]
async fn a_user_may_have_as_many_runs_as_are_left_free() {
    let effects = Effects::default();
    let served = Served::start(holding(&effects).tokens(TOKENS.parse().unwrap()).max_runs(8)).await;

    let (ada, why) = fill(&bearing(&served, "ada"), "ada").await;
    assert!(why.contains("this user has a whole share"), "{why}");
    let (bob, _) = fill(&bearing(&served, "bob"), "bob").await;
    let (admin, why) = fill(&bearing(&served, "admin"), "ada").await;
    assert!(why.contains("its limit of 8 runs"), "{why}");
    assert_eq!([ada.len(), bob.len(), admin.len()], [4, 2, 2]);

    effects.hold(false);
    for run in ada.into_iter().chain(bob).chain(admin) {
        run.events().await.unwrap();
    }
    effects.hold(true);
    until(async || fill(&bearing(&served, "bob"), "bob").await.0.len() > 2).await;
}

#[tokio::test]
async fn the_only_user_has_the_whole_server() {
    let tokens = "token-of-the-ada user ada".parse().unwrap();
    let served = Served::start(holding(&Effects::default()).tokens(tokens).max_runs(8)).await;
    assert_eq!(fill(&bearing(&served, "ada"), "ada").await.0.len(), 8);
}

#[tokio::test]
async fn a_set_limit_holds_for_the_users_of_an_administrator_too() {
    let served = Served::start(holding(&Effects::default()).max_runs_per_user(3)).await;
    let client = bearing(&served, "admin");
    let (ada, bob) = (fill(&client, "ada").await.0, fill(&client, "bob").await.0);
    assert_eq!([ada.len(), bob.len()], [3, 3]);
}

#[tokio::test]
async fn bodies_that_never_arrive_keep_no_run_out() {
    let served = Served::start(answering().max_runs(2)).await;
    let mut stalled = Vec::new();
    for route in ["/run", &path("ada", "a/turns"), &path("ada", "b/resume")] {
        let mut socket = TcpStream::connect(served.client.address()).await.unwrap();
        let headers = "host: localhost\r\ncontent-length: 9\r\nexpect: 100-continue";
        let head = format!("POST {route} HTTP/1.1\r\n{headers}\r\n\r\n");
        socket.write_all(head.as_bytes()).await.unwrap();
        let mut answer = [0; 12];
        socket.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, b"HTTP/1.1 100", "the server waits for the body");
        stalled.push(socket);
    }
    served.client.ok("POST", &path("bob", "s/turns"), go()).await;
}

#[tokio::test]
async fn one_users_uploads_leave_room_for_the_largest_of_another() {
    let server = answering().tokens(TOKENS.parse().unwrap()).max_upload_bytes(1_000);
    let served = Served::start(server).await;
    let slow = bearing(&served, "ada").with("content-length", "1000");
    let file = path("ada", "s/files/a.txt");
    let uploads = (0..2).map(|_| Box::pin(slow.send_bytes("PUT", &file, &[b'a'; 999])));

    let (refused, _, _stalled) = select_all(uploads).await;

    assert!(refused.unwrap().text().await.unwrap().contains("a whole share"));
    let (bob, file) = (bearing(&served, "bob"), path("bob", "s/files/b.txt"));
    assert_eq!(bob.send_bytes("PUT", &file, &[b'b'; 1_000]).await.unwrap().status, 200);
}

#[tokio::test]
async fn followers_have_shares() {
    let served = Served::start(answering().tokens(TOKENS.parse().unwrap()).max_followers(4)).await;
    let mut followers = Vec::new();
    for user in ["ada", "ada", "ada", "bob"] {
        let client = bearing(&served, user);
        client.call("POST", &path(user, "s"), Value::Null).await;
        followers.push(client.send("GET", &path(user, "s/events"), &Value::Null).await.unwrap());
    }
    assert_eq!(followers.iter().map(|it| it.status).collect::<Vec<_>>(), [200, 200, 429, 200]);
}
