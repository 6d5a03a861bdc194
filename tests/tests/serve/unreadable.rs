//! Sessions that a newer release wrote, or that are damaged, beside one that is whole.

use adk_core::{ModelResponse, ScriptedModel};
use adk_runner::Agent;
use adk_session::SqliteStore;
use adk_tests::home::Home;
use serde_json::{Value, json};

use crate::fixture::{Calls, Served};

const NEWER: &str = r#"{"seq":3, "time_ms":5,"type":"ended","status":"asleep","for":1.50e3}"#;

/// Returns a home with the database `db`, and an agent on it.
async fn sessions() -> (Home, adk_runner::AgentBuilder) {
    let home = Home::default();
    let store = SqliteStore::open(home.path("db")).await.unwrap();
    let model = ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Yes.")));
    let agent = || Agent::builder(model.clone()).store(store.clone());
    for id in ["newer", "torn", "state", "whole"] {
        let input = adk_runner::Input::new("Well?").state("k", 1);
        agent().build().unwrap().session(id).user("u").run(input).await.unwrap();
    }
    let changes = format!(
        "UPDATE events SET body = '{NEWER}' WHERE session = 1 AND seq = 3;
         UPDATE events SET body = '{{' WHERE session = 2 AND seq = 3;
         UPDATE state SET value = '{{' WHERE session = 'state'"
    );
    rusqlite::Connection::open(home.path("db")).unwrap().execute_batch(&changes).unwrap();
    (home, agent())
}

#[tokio::test]
async fn the_server_lists_and_shows_them_and_says_why_one_cannot_go_on() {
    let (_home, agent) = sessions().await;
    let Served { client, .. } = &Served::agent(agent).await;
    let owned = "/apps/assistant/users/u/sessions";

    let list = client.ok("GET", "/sessions", Value::Null).await;
    let all = list["sessions"].as_array().unwrap();
    let status = |id| &all.iter().find(|session| session["id"] == id).unwrap()["status"];
    assert_eq!(["newer", "torn", "whole"].map(status), ["unreadable", "unreadable", "completed"]);
    assert_eq!(client.ok("GET", owned, Value::Null).await.as_array().unwrap().len(), 4);
    let events = client.send("GET", &format!("{owned}/newer/events"), &Value::Null).await.unwrap();
    assert!(events.text().await.unwrap().ends_with(&format!(",{NEWER}]")));

    let turn = async |id| {
        client.call("POST", &format!("{owned}/{id}/turns"), json!({"text": "More."})).await
    };
    let (status, refusal) = turn("newer").await;
    assert_eq!(status, 422);
    assert!(refusal["detail"].as_str().unwrap().contains("asleep"), "{refusal}");
    assert_eq!(turn("whole").await.0, 200);
}

#[tokio::test]
async fn the_command_lists_shows_and_exports_them() {
    let (home, _) = sessions().await;
    let sessions = |words: &[&str]| home.adk(&[&["sessions"], words, &["--db", "db"]].concat());

    let table = sessions(&["list"]).exits(0).stdout;
    assert_eq!((table.lines().count(), table.matches("unreadable").count()), (5, 2), "{table}");
    assert!(sessions(&["show", "newer"]).exits(0).stdout.contains("cannot read event 3"));
    assert_eq!(sessions(&["show", "newer", "--json"]).exits(0).stdout.lines().last(), Some(NEWER));

    let export = sessions(&["export", "--all"]).exits(1);
    assert!(export.stderr.contains(r#"session "state""#), "{}", export.stderr);
    assert_eq!(export.stdout.matches("adk-session").count(), 3);
    assert!(export.stdout.lines().any(|line| line == NEWER));
}
