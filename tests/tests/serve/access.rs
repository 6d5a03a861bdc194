//! Who may call, and what they reach.

use std::time::Duration;

use adk_code::CodeToolset;
use adk_core::ScriptedModel;
use adk_monty::{MontyExecutorBuilder, Worker};
use adk_runner::Agent;
use adk_server::{ServerBuilder, ServerError, Tokens};
use adk_tests::serving::Client;
use serde_json::{Value, json};

use crate::fixture::{Calls, SESSION, Served, go, say, server};

const TOKENS: &str = "\
    # The operator, and two users.\n\
    token-of-the-operator admin\n\
    \n\
    token-of-the-user-u user u\n\
    token-of-the-user-v\tuser  v w \n";

fn idle() -> ServerBuilder {
    server(Agent::builder(ScriptedModel::new()))
}

fn bearing(served: &Served, name: &str) -> Client {
    served.client.with("authorization", &format!("Bearer token-of-the-{name}"))
}

#[tokio::test]
async fn an_address_that_others_reach_needs_tokens() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let refused = idle().bind(address.parse().unwrap()).await;
        assert!(matches!(refused, Err(ServerError::Exposed(_))), "{refused:?}");
    }
}

#[tokio::test]
async fn loopback_refuses_foreign_hosts_and_origins() {
    let server = idle().allow_host("proxy.test").allow_origin("http://localhost:5173/");
    let Served { client, .. } = &Served::start(server).await;
    let own = format!("http://{}", client.address());
    for (header, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]:1", 200),
        ("host", "Proxy.test", 200),
        ("host", "foreign.test", 403),
        ("host", "127.0.0.1.foreign.test", 403),
        ("host", "", 403),
        ("origin", &own, 200),
        ("origin", "http://localhost:5173", 200),
        ("origin", "http://localhost:5174", 403),
        ("origin", "http://foreign.test", 403),
        ("origin", "null", 403),
    ] {
        for (method, path) in [("GET", "/"), ("POST", "/apps/assistant/users/u/sessions")] {
            let response = client.with(header, value).send(method, path, &Value::Null).await;
            assert_eq!(response.unwrap().status, status, "{header}: {value}");
        }
    }
    let page = client.with("origin", "http://localhost:5173");
    let page = page.with("access-control-request-headers", "authorization");
    let preflight = page.send("OPTIONS", "/run", &Value::Null).await.unwrap();
    assert_eq!(preflight.status, 204);
    assert_eq!(preflight.header("access-control-allow-origin"), Some("http://localhost:5173"));
    assert_eq!(preflight.header("access-control-allow-headers"), Some("authorization"));
}

#[tokio::test]
async fn a_token_reaches_its_own_user_and_nobody_else() {
    let served = Served::start(idle().tokens(TOKENS.parse().unwrap())).await;
    let [admin, owner, other] = ["operator", "user-u", "user-v"].map(|name| bearing(&served, name));
    owner.ok("POST", SESSION, json!({"user:secret": 1})).await;

    let sessions = "/apps/assistant/users/u/sessions";
    let mut routes = vec![("POST", "/run".to_owned()), ("POST", "/run_sse".into())];
    routes.extend(["GET", "POST"].map(|method| (method, sessions.into())));
    routes.extend(["GET", "POST", "PATCH", "DELETE"].map(|method| (method, SESSION.into())));
    routes.extend(["events", "receipts"].map(|route| ("GET", format!("{SESSION}/{route}"))));
    let posts = ["turns", "resume", "approve", "deny", "steer", "cancel"];
    routes.extend(posts.map(|route| ("POST", format!("{SESSION}/{route}"))));
    for (method, path) in &routes {
        for (client, status) in
            [(&served.client, 401), (&bearing(&served, "stranger"), 401), (&other, 403)]
        {
            assert_eq!(client.call(method, path, say("Hello.")).await.0, status, "{method} {path}");
        }
    }

    let own = other.ok("POST", "/apps/assistant/users/v%20w/sessions/s", Value::Null).await;
    assert_eq!(own["state"], json!({}));
    let seen =
        async |client: &Client| client.ok("GET", "/sessions", Value::Null).await["total"].take();
    assert_eq!([seen(&owner).await, seen(&other).await, seen(&admin).await], [1, 1, 2]);
    assert_eq!(served.client.call("GET", "/sessions", Value::Null).await.0, 401);
    assert_eq!(admin.ok("GET", SESSION, Value::Null).await["state"], json!({"user:secret": 1}));
    served.client.ok("GET", "/health", Value::Null).await;
}

#[tokio::test]
async fn only_an_administrator_writes_the_state_that_all_users_see() {
    let served = Served::start(idle().tokens(TOKENS.parse().unwrap())).await;
    let (user, state) = (bearing(&served, "user-u"), json!({"app:motto": "mine"}));
    user.ok("POST", SESSION, Value::Null).await;
    let (sessions, mut run) = ("/apps/assistant/users/u/sessions", say("Hello."));
    run["stateDelta"] = state.clone();
    for (method, path, body) in [
        ("POST", sessions, json!({"state": state})),
        ("POST", sessions, json!({"events": [{"actions": {"stateDelta": state}}]})),
        ("POST", &format!("{sessions}/new"), state.clone()),
        ("PATCH", SESSION, json!({"stateDelta": state})),
        ("POST", &format!("{SESSION}/turns"), json!({"text": "Hello.", "state": state})),
        ("POST", "/run", run),
    ] {
        assert_eq!(user.call(method, path, body).await.0, 403, "{method} {path}");
    }
    bearing(&served, "operator").ok("PATCH", SESSION, json!({"stateDelta": state})).await;
    assert_eq!(user.ok("GET", SESSION, Value::Null).await["state"], state);
}

#[tokio::test]
async fn an_interpreter_belongs_to_one_session_of_one_user() {
    let snippets = ["secret = 41", "secret", "secret + 1", "secret"];
    let turn =
        |model: ScriptedModel, code| model.call("execute_code", json!({"code": code})).say("Ran.");
    let python =
        MontyExecutorBuilder::new().worker(Worker::at(env!("CARGO_BIN_EXE_python_worker")));
    let code = CodeToolset::builder(python.build_repl_factory().unwrap());
    let code = code.timeout(Duration::from_secs(120)).build().unwrap();
    let agent = Agent::builder(snippets.into_iter().fold(ScriptedModel::new(), turn)).toolset(code);
    let Served { client, .. } = &Served::agent(agent).await;
    let result = async |user| {
        let path = format!("/apps/assistant/users/{user}/sessions/s/turns");
        let events = client.ok("POST", &path, go()).await;
        let receipt = events.as_array().unwrap().iter().find(|event| event["type"] == "receipt");
        receipt.unwrap()["result"]["content"].clone()
    };
    result("u").await;
    assert!(result("v").await.to_string().contains("NameError"));
    assert_eq!(result("u").await["result"], 42);
    assert!(client.list("events").await.iter().all(|event| event["type"] != "record"));
    client.ok("DELETE", SESSION, Value::Null).await;
    assert!(result("u").await.to_string().contains("NameError"));
}

#[test]
fn a_wrong_list_of_tokens_names_its_line_and_never_a_token() {
    for (text, expected) in [
        ("# none\n", "there are no tokens"),
        ("\r\nsecret-secret-secret", "line 2: write `TOKEN admin`"),
        ("admin secret-secret-secret", "line 1: write `TOKEN admin`"),
        ("secret-secret-secret user", "line 1: write `TOKEN admin`"),
        ("secret admin", "line 1: a token must have 16"),
        (
            "secret-secret-secret admin\nsecret-secret-secret user u",
            "line 2: this token is given twice",
        ),
    ] {
        let message = text.parse::<Tokens>().unwrap_err().to_string();
        assert!(message.starts_with(expected) && !message.contains("secret"), "{message}");
    }
    assert!(!format!("{:?}", TOKENS.parse::<Tokens>().unwrap()).contains("token-of"));
}
