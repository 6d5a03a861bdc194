//! A server that sends without end is cut off.

use adk_core::ModelError;
use adk_tests::{routes::Kind, server::Reply};
use serde_json::json;

use crate::{delta, read};

const MIB: usize = 1 << 20;

async fn refused(reply: Reply) -> String {
    match read(Kind::Local, reply.then_hang()).await {
        Err(ModelError::Protocol(message)) => message,
        other => panic!("{:?}", other.map(|response| response.finish)),
    }
}

#[tokio::test]
async fn an_event_has_a_limit() {
    let endless_line = format!("data: {}", "x".repeat(16 * MIB));
    let endless_lines = format!("data: {{\n{}", format!("data: {}\n", "1".repeat(MIB)).repeat(17));
    for body in [endless_line, endless_lines] {
        assert!(refused(Reply::reads([body])).await.contains("an event over the limit of 16 MiB"));
    }
}

#[tokio::test]
async fn a_reply_has_a_limit() {
    let event = format!("data: {}\n\n", delta(json!({"content": "x".repeat(MIB)})));
    let message = refused(Reply::reads(vec![event; 33])).await;
    assert!(message.contains("a reply over the limit of 32 MiB"), "{message}");
}

#[tokio::test]
async fn the_number_of_calls_has_a_limit() {
    let call = |index| delta(json!({"tool_calls": [{"index": index, "function": {"name": "f"}}]}));
    assert!(refused(Reply::events((0..4097).map(call))).await.contains("4096 calls"));
}

#[tokio::test]
async fn a_body_that_is_not_a_stream_has_a_limit() {
    let message = refused(Reply::page(200, "text/plain", "word\n".repeat(MIB / 5))).await;
    assert!(message.contains("did not answer with a stream") && message.len() < 700, "{message}");
}

#[tokio::test]
async fn an_error_body_has_a_limit() {
    let reply = Reply::page(500, "text/plain", "é".repeat(MIB)).then_hang();
    let message = read(Kind::Local, reply).await.unwrap_err().to_string();
    assert!(message.contains("500") && message.chars().count() < 600, "{message}");
}
