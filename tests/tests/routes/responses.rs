//! What is particular to Responses.

use adk_core::{Model, ModelError, ModelRequest, Part, model::Finish};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::{Value, json};

use crate::{continue_after, hello, read, route, sent};

fn ended(status: &str, output: Value) -> Value {
    json!({"type": format!("response.{status}"), "response": {"status": status, "output": output}})
}

/// Returns the items that stand for a response in the next request.
async fn replayed(output: Value) -> Vec<Value> {
    let response = read(Kind::Responses, Reply::events([ended("completed", output)])).await;
    let mut history = hello().messages.to_vec();
    continue_after(&mut history, response.unwrap());
    sent(Kind::Responses, ModelRequest::new(history)).await["input"].as_array().unwrap()[1..].into()
}

fn output(encrypted: Option<&str>) -> Value {
    let content = json!([{"type": "output_text", "text": "One moment.", "annotations": []}]);
    json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": encrypted},
        {"type": "message", "role": "assistant", "content": content,
         "id": "msg_1", "status": "completed", "phase": "commentary"},
        {"type": "function_call", "call_id": "call_1", "name": "f", "arguments": "{}", "id": "fc_1"},
    ])
}

#[tokio::test]
async fn encrypted_reasoning_goes_back_with_the_items_that_it_led_to() {
    let items = replayed(output(Some("c2Vj"))).await;
    assert_eq!(json!(items[..3]), output(Some("c2Vj")));
    assert_eq!(items[3]["call_id"], "call_1");
}

#[tokio::test]
async fn reasoning_that_the_server_would_have_to_look_up_is_left_out_with_all_ids() {
    let items = replayed(output(None)).await;
    assert_eq!((items.len(), &items[0]["phase"]), (3, &json!("commentary")));
    assert!(items.iter().all(|item| item.get("id").is_none()), "{items:?}");
}

#[tokio::test]
async fn a_reply_that_is_cut_inside_an_item_keeps_its_text() {
    let piece = json!({"type": "response.output_text.delta", "delta": "Half"});
    let reply = Reply::events([piece, ended("incomplete", json!([]))]);
    let response = read(Kind::Responses, reply).await.unwrap();
    assert_eq!(
        (response.finish, response.message.parts()),
        (Finish::Length, &[Part::Text("Half".into())][..])
    );
}

#[tokio::test]
async fn a_call_that_never_ends_fails_closed() {
    let begun = json!({"type": "response.output_item.added", "item": {"type": "function_call"}});
    let result = read(Kind::Responses, Reply::events([begun, ended("completed", json!([]))])).await;
    assert!(matches!(result, Err(ModelError::Protocol(_))), "{result:?}");
}

#[tokio::test]
async fn a_failed_response_is_sorted_by_its_error() {
    let failed = |code| {
        let response = json!({"status": "failed", "error": {"code": code, "message": "No"}});
        read(
            Kind::Responses,
            Reply::events([json!({"type": "response.failed", "response": response})]),
        )
    };
    assert!(matches!(failed("server_error").await, Err(ModelError::Status { status: 500, .. })));
    assert!(matches!(
        failed("context_length_exceeded").await,
        Err(ModelError::ContextOverflow { .. })
    ));
    assert_eq!(failed("other").await, Err(ModelError::Provider("No".into())));
}

#[tokio::test]
async fn a_reply_that_used_its_whole_limit_is_cut_though_llama_server_calls_it_complete() {
    for (tokens, finish) in [(63, Finish::Stop), (64, Finish::Length)] {
        let (server, mut request) = (Server::start([Reply::text("Hi").usage(9, tokens)]), hello());
        request.settings.max_output_tokens = Some(64);
        assert_eq!(route(Kind::Responses, &server).respond(request).await.unwrap().finish, finish);
    }
}
