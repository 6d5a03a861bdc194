//! Searching what was said.

use adk_core::{ModelResponse, ScriptedModel};
use adk_runner::Agent;
use adk_server::Tokens;
use adk_tests::serving::Client;
use serde_json::{Value, json};

use crate::fixture::{Calls, Served, field, server};

/// Returns the server, and the clients of the operator and of the user `u`.
async fn two_users() -> (Served, Client, Client) {
    let agent = Agent::builder(ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Noted."))));
    let tokens = Tokens::new().admin("token-of-the-operator").unwrap();
    let tokens = tokens.user("token-of-the-user-u", "u").unwrap();
    let served = Served::start(server(agent).tokens(tokens)).await;
    let bearing =
        |name| served.client.with("authorization", &format!("Bearer token-of-the-{name}"));
    let (operator, u) = (bearing("operator"), bearing("user-u"));
    for (user, id, text) in
        [("u", "trip", "Café in 北京"), ("u", "cafe", "Other things"), ("v", "own", "Secret café")]
    {
        let path = format!("/apps/assistant/users/{user}/sessions/{id}/turns");
        operator.ok("POST", &path, json!({"text": text})).await;
    }
    (served, operator, u)
}

#[tokio::test]
async fn a_user_finds_their_own_messages_and_nobody_elses() {
    let (served, operator, u) = two_users().await;
    let get = async |client: &Client, rest: &str| {
        client.call("GET", &format!("/apps/assistant/users/{rest}"), Value::Null).await
    };

    for query in ["query=secret+cafe", "q=%E5%8C%97%E4%BA%AC%22%00", "q=cafe&session=trip"] {
        let (_, hits) = get(&u, &format!("u/search?{query}")).await;
        assert_eq!(field(hits.as_array().unwrap(), "text"), ["Café in 北京", "Noted."], "{query}");
    }
    assert_eq!(get(&u, "u/search?q=cafe&session=own").await, (200, json!([])));
    assert_eq!(get(&u, "v/search?q=cafe").await.0, 403);
    assert_eq!(get(&served.client, "u/search?q=cafe").await.0, 401);
    let (_, hits) = get(&operator, "v/search?q=cafe&limit=1").await;
    assert_eq!(field(hits.as_array().unwrap(), "text"), ["Secret café"]);
    for wrong in ["u/search", "u/search?q=cafe&limit=1001", "u/search?q=cafe&limit=-1"] {
        assert_eq!(get(&u, wrong).await.0, 422, "{wrong}");
    }
}

#[tokio::test]
async fn the_list_of_sessions_is_searched_by_name_and_then_by_text() {
    let (_served, operator, u) = two_users().await;

    let listed = u.ok("GET", "/sessions?search=cafe", Value::Null).await;
    let sessions = listed["sessions"].as_array().unwrap();
    assert_eq!((field(sessions, "id"), &listed["total"]), (vec!["cafe", "trip"], &json!(2)));
    assert_eq!(sessions[1]["hit"]["text"], "Café in 北京");
    assert_eq!(u.ok("GET", "/sessions?search=secret", Value::Null).await["total"], 0);
    assert_eq!(operator.ok("GET", "/sessions?search=secret", Value::Null).await["total"], 1);
}
