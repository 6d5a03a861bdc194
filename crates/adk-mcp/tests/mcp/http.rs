use adk_core::tool::ToolErrorKind;
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn the_token_is_sent_and_never_repeated_in_an_error() {
    let script = Script::new(json!({"pages": [[declare("a")]], "token": "right-token"}));
    let (_server, port) = script.listen(0).await;
    let tool = first_tool(at(port).bearer_token("right-token\n")).await;
    assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");
    let error = listing_error(at(port).bearer_token("wrong-token")).await.to_string();
    assert!(error.contains("401") && !error.contains("wrong-token"), "{error}");
}

#[tokio::test]
async fn a_call_whose_answer_is_lost_is_uncertain_and_sent_once() {
    let script = Script::offering(&["a"]);
    let (_server, port) = script.listen(0).await;
    let tool = first_tool(at(port)).await;
    let faults = [
        json!({"do": "hang_up"}),
        json!({"do": "end_stream"}),
        json!({"do": "flood"}),
        json!({"do": "status", "status": "502 Bad Gateway"}),
        json!({"do": "status", "status": "404 Not Found"}),
    ];
    for (round, fault) in faults.into_iter().enumerate() {
        let error = call(&tool, fault.clone()).await.unwrap_err();
        assert_eq!(error.kind(), ToolErrorKind::Uncertain, "{fault}: {error}");
        assert!(!error.message().contains("did not answer within"), "{fault}: {error}");
        assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");
        assert_eq!(script.received("tools/call").len(), 2 * (round + 1), "{fault}");
    }
}

#[tokio::test]
async fn a_restarted_server_gets_a_new_session_without_an_uncertain_call() {
    let script = Script::offering(&["a"]);
    let (mut server, port) = script.listen(0).await;
    let tool = first_tool(at(port)).await;
    server.kill().await.unwrap();
    let (mut server, _) = script.listen(port).await;
    assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");

    server.kill().await.unwrap();
    let error = call(&tool, json!({})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Failed);
    assert!(error.message().contains(&format!("cannot use http://127.0.0.1:{port}")), "{error}");
    assert_eq!(script.received("tools/call").len(), 1);
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let other = Script::offering(&["a"]);
    let (_other, other_port) = other.listen(0).await;
    let script = Script::new(json!({"pages": [[declare("a")]], "redirect": "/mcp/"}));
    let (_server, port) = script.listen(0).await;
    assert_eq!(first_tool(at(port)).await.spec().name, "s_a");

    script.set(json!({"redirect": format!("http://127.0.0.1:{other_port}/mcp")}));
    let error = listing_error(at(port).header("x-api-key", "canary-key")).await;
    assert!(error.to_string().contains("307"), "{error}");
    assert!(other.received("initialize").is_empty());
}

#[tokio::test]
async fn a_call_that_is_turned_away_at_the_door_did_not_run() {
    let script = Script::offering(&["a"]);
    let (_server, port) = script.listen(0).await;
    let tool = first_tool(at(port)).await;
    let in_json = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Slow down"}}"#;
    for (status, header, body, words) in [
        ("401 Unauthorized", "www-authenticate: Bearer", "", "check the bearer token"),
        ("401 Unauthorized", "content-type: text/plain", "expired", "it said: expired"),
        ("402 Payment Required", "content-type: text/plain", "", "HTTP 402"),
        ("403 Forbidden", "content-type: text/html", "<html>", "HTTP 403 Forbidden"),
        ("429 Too Many Requests", "retry-after: 30", "", "try again after 30 seconds"),
        ("429 Too Many Requests", "content-type: application/json", in_json, "it said: Slow down"),
    ] {
        let fault = json!({"do": "status", "status": status, "header": header, "body": body});
        let error = call(&tool, fault).await.unwrap_err();
        assert!(error.kind() == ToolErrorKind::Failed && !error.is_partial(), "{error}");
        assert!(
            error.message().ends_with(words) || error.message().contains(&format!("{words} ")),
            "{error}"
        );
    }
    assert_eq!(script.received("tools/call").len(), 6);
}

#[tokio::test]
async fn a_rate_limit_does_not_cost_the_session() {
    let script = Script::offering(&["a"]);
    let (_server, port) = script.listen(0).await;
    let tool = first_tool(at(port)).await;
    script.set(json!({"status": "429 Too Many Requests"}));
    assert_eq!(call(&tool, json!({})).await.unwrap_err().kind(), ToolErrorKind::Failed);
    script.set(json!({}));
    assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");
    assert_eq!(script.received("initialize").len(), 1);
}
