//! `GET /sessions`, a page at a time.

use adk_core::ScriptedModel;
use serde_json::{Value, json};

use crate::fixture::*;

#[tokio::test]
async fn a_cursor_leads_through_the_sessions_of_all_apps_and_a_status_selects() {
    let agent = |model| Effects::default().agent(model).build().unwrap();
    let asking = agent(ScriptedModel::new().call("publish", json!({})).say("1").say("2"));
    let plain = agent(ScriptedModel::new().say("1").say("2"));
    let served =
        Served::start(adk_server::Server::builder().app("a", asking).app("b", plain)).await;
    for (app, id) in [("a", "0"), ("b", "1"), ("a", "2"), ("b", "3"), ("a", "4")] {
        served.client.ok("POST", &format!("/apps/{app}/users/u/sessions/{id}/turns"), go()).await;
    }
    let get = async |query: &str| {
        served.client.call("GET", &format!("/sessions?{query}"), Value::Null).await
    };

    let (mut query, mut pages) = (Some("limit=2".to_owned()), Vec::new());
    while let Some(asked) = query {
        let (_, page) = get(&asked).await;
        assert_eq!(page["total"], 5);
        pages.push(page["sessions"].as_array().unwrap().clone());
        query = page["next"].as_str().map(|next| format!("limit=2&cursor={next}"));
    }
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
    assert_eq!(json!(pages.concat()), get("").await.1["sessions"]);

    for query in ["status=waiting", "status=waiting&search=Go"] {
        let (_, waiting) = get(query).await;
        assert_eq!((&waiting["total"], &waiting["sessions"][0]["id"]), (&json!(1), &json!("0")));
    }
    for wrong in ["status=asleep", "status=running", "cursor=nonsense"] {
        assert_eq!(get(wrong).await.0, 422);
    }
}
