use std::time::Duration;

use adk_core::tool::ToolErrorKind;
use adk_mcp::{McpErrorKind, McpToolset};
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn a_call_that_kills_the_server_is_uncertain_and_the_next_one_reconnects() {
    let script = Script::offering(&["a"]);
    let toolset = script.stdio().build().unwrap();
    let tool = toolset.list().await.unwrap().remove(0);
    let error = call(&tool, json!({"do": "die"})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Uncertain);
    assert!(error.message().contains("the connection was lost"), "{error}");

    script.set(json!({"pages": [[declare("a"), declare("b")]]}));
    assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");
    let calls = script.received("tools/call");
    assert!(calls.len() == 2 && calls[0] != calls[1], "{calls:?}");
    assert_eq!(names(&toolset.list().await.unwrap()), ["s_a", "s_b"]);
}

#[tokio::test]
async fn a_call_that_cannot_be_sent_has_a_known_outcome() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    call(&tool, json!({"do": "die"})).await.unwrap_err();
    std::fs::remove_file(script.path().join("script.json")).unwrap();
    let error = call(&tool, json!({})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Failed);
    assert_eq!(script.received("tools/call").len(), 1);
}

#[tokio::test]
async fn an_unanswered_call_is_uncertain_and_cancelled_and_the_server_is_kept() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio().timeout(Duration::from_millis(200))).await;
    for _ in 0..2 {
        let error = call(&tool, json!({"do": "ignore"})).await.unwrap_err();
        assert_eq!(error.kind(), ToolErrorKind::Uncertain);
        assert!(error.message().contains("within 200ms"), "{error}");
    }
    let cancelled = async || script.received("notifications/cancelled").len() == 2;
    eventually("both calls were cancelled", cancelled).await;
    assert_eq!(script.received("tools/call").len(), 2);
    assert_eq!(script.received("initialize").len(), 1);
}

#[tokio::test]
async fn a_server_that_is_stuck_in_a_dropped_call_is_replaced() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio().connect_timeout(Duration::from_secs(12))).await;
    let arrived = async || !script.received("tools/call").is_empty();
    tokio::select! {
        result = call(&tool, json!({"do": "freeze"})) => panic!("{result:?}"),
        () = eventually("the call arrived", arrived) => {}
    }
    assert_eq!(call(&tool, json!({})).await.unwrap().content, "a");
    assert_eq!(script.received("initialize").len(), 2);
}

#[tokio::test]
async fn silence_while_connecting_or_listing_ends_at_the_deadline() {
    for method in ["initialize", "tools/list"] {
        let script = Script::new(json!({"ignore": method}));
        let error = listing_error(script.stdio().connect_timeout(Duration::from_millis(500))).await;
        assert_eq!(error.kind(), McpErrorKind::Unavailable);
        assert!(error.to_string().contains("500ms"), "{error}");
    }
}

#[tokio::test]
async fn an_oversized_answer_is_refused_and_noise_is_ignored() {
    let script = Script::offering(&["a"]);
    let tool = first_tool(script.stdio()).await;
    let error = call(&tool, json!({"do": "flood"})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Uncertain);
    assert!(error.message().contains("limit of 16777216 bytes"), "{error}");
    assert_eq!(call(&tool, json!({"do": "chatter"})).await.unwrap().content, "done");
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let error = listing_error(McpToolset::stdio("s", ["/no/such/server"])).await.to_string();
    assert!(error.starts_with(r#"MCP server `s`: cannot start "/no/such/server""#), "{error}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_failed_start_is_explained_without_secrets_or_terminal_codes() {
    let command = ["sh", "-c", r#"printf '\033[2Jbad key %s\n' "$KEY" >&2; exit 3"#];
    let error = listing_error(McpToolset::stdio("s", command).env("KEY", "canary-key")).await;
    let expected = "(exit status: 3); it last wrote:\n  \\u{1b}[2Jbad key [hidden]";
    assert!(error.to_string().ends_with(expected), "{error}");
}
