//! What is particular to the streams of Anthropic and Gemini.

use adk_core::{ModelError, model::Finish};
use adk_tests::{routes::Kind, server::Reply};
use serde_json::{Value, json};

use crate::{calls, read};

#[tokio::test]
async fn anthropic_usage_includes_the_cache() {
    let usage = json!({
        "input_tokens": 5, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100,
    });
    let call = json!({"type": "tool_use", "id": "t", "name": "f", "input": {"k": 1}});
    let stop = json!({"stop_reason": "tool_use"});
    let events = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "something_new"}),
        json!({"type": "content_block_start", "index": 0, "content_block": call}),
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7}}),
    ];
    let response = read(Kind::Anthropic, Reply::events(events)).await.unwrap();
    let usage = response.usage.unwrap();
    assert_eq!((usage.input_tokens, usage.output_tokens, usage.cached_tokens), (125, 7, 100));
    assert_eq!(usage.cache_write_tokens, 20);
    assert_eq!(calls(&response), json!([["f", {"k": 1}]]));
}

#[tokio::test]
async fn an_overloaded_provider_is_an_error_that_can_be_retried() {
    for (kind, expected) in [("overloaded_error", 529), ("api_error", 500)] {
        let error = json!({"type": "error", "error": {"type": kind, "message": "Busy"}});
        let body = format!("event: error\ndata: {error}\n\n");
        let result = read(Kind::Anthropic, Reply::reads([body])).await;
        let is_passing = matches!(result, Err(ModelError::Status { status, refused: None, .. }) if status == expected);
        assert!(is_passing, "{result:?}");
    }
}

fn candidate(text: &str, reason: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]})
}

#[tokio::test]
async fn gemini_may_go_on_after_a_stop_but_must_stop_again() {
    let (first, second) = (candidate("One", Some("STOP")), candidate(" two", None));
    let usage = json!({"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 30});
    let last = [candidate("", Some("STOP")), json!({"usageMetadata": usage})];
    let events = [first.clone(), second.clone()].into_iter().chain(last);
    let response = read(Kind::Gemini, Reply::events(events)).await.unwrap();
    assert_eq!((&*response.message.text(), response.usage.unwrap().output_tokens), ("One two", 32));
    let unfinished = read(Kind::Gemini, Reply::events([first, second])).await;
    assert_eq!(unfinished, Err(ModelError::Unfinished));
}

#[tokio::test]
async fn a_blocked_prompt_is_a_content_filter() {
    let gemini = Reply::events([json!({"promptFeedback": {"blockReason": "SAFETY"}})]);
    let azure = Reply::json(400, json!({"error": {"code": "content_filter", "message": "No"}}));
    for (kind, reply) in [(Kind::Gemini, gemini), (Kind::Local, azure)] {
        assert_eq!(read(kind, reply).await.unwrap().finish, Finish::ContentFilter);
    }
}
