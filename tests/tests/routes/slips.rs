//! What models and gateways get slightly wrong.

use adk_core::{
    Model, ModelError, Part,
    model::{Delta, ModelEvent},
};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use futures_util::TryStreamExt;
use serde_json::json;

use crate::{calls, delta, finish, hello, read, route};

#[tokio::test]
async fn a_call_that_the_server_could_not_read_is_the_models_slip() {
    let gemini = json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]});
    let groq = json!({"error": {"code": "tool_use_failed", "message": "Tool choice is required"}});
    let cases = [
        (Kind::Gemini, Reply::events([gemini]), "MALFORMED_FUNCTION_CALL"),
        (Kind::Local, Reply::json(400, groq.clone()), "Tool choice is required"),
        (Kind::Local, Reply::events([groq]), "Tool choice is required"),
    ];
    for (kind, reply, why) in cases {
        assert_eq!(read(kind, reply).await, Err(ModelError::MalformedCall(why.into())));
    }
}

#[tokio::test]
async fn only_a_leading_think_block_is_reasoning_wherever_it_is_cut() {
    let cases = [
        ("\n<think>a < é</think>\n\nHi </think>", "a < é", "Hi </think>"),
        ("<think>never closed </thi", "never closed </thi", ""),
        ("<think></think>Hi", "", "Hi"),
        ("Write <think>so</think>", "", "Write <think>so</think>"),
        (" <thin", "", " <thin"),
        ("<thinker>", "", "<thinker>"),
    ];
    let server = Server::start([]);
    let route = route(Kind::Local, &server);
    for (whole, reasoning, answer) in cases {
        let letters: Vec<char> = whole.chars().collect();
        for size in [1, 2, 3, 5, 100] {
            let pieces = letters
                .chunks(size)
                .map(|piece| delta(json!({"content": String::from_iter(piece)})));
            server.push(Reply::events(pieces.chain([finish("stop")])));
            let mut shown = (String::new(), String::new());
            for event in route.stream(hello()).try_collect::<Vec<_>>().await.unwrap() {
                match event {
                    ModelEvent::Delta(Delta::Reasoning(more)) => shown.0 += &more,
                    ModelEvent::Delta(Delta::Text(more)) => shown.1 += &more,
                    ModelEvent::Done(response) => {
                        assert_eq!(response.message.text(), answer);
                        let thought = Part::Reasoning(reasoning.into());
                        assert_eq!(
                            response.message.parts().contains(&thought),
                            !reasoning.is_empty()
                        );
                    }
                    other => panic!("{other:?}"),
                }
            }
            assert_eq!((&*shown.0, &*shown.1), (reasoning, answer), "in pieces of {size}");
        }
    }
}

#[tokio::test]
async fn a_whole_reply_to_a_request_for_a_stream_is_read() {
    let text = "word ".repeat(30_000);
    let call = json!({"function": {"name": "f", "arguments": r#"{"k":1}"#}});
    let chat = json!({
        "choices": [{"message": {"content": text, "tool_calls": [call, call]}, "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": 9},
    });
    let call = json!({"type": "function_call", "name": "f", "arguments": r#"{"k":1}"#});
    let responses = json!({
        "status": "completed", "error": null, "usage": {"input_tokens": 9},
        "output": [{"type": "message", "content": [{"text": text}]}, call, call],
    });
    let call = json!({"type": "tool_use", "name": "f", "input": {"k": 1}});
    let anthropic = json!({
        "content": [{"type": "text", "text": text}, call, call],
        "stop_reason": "tool_use", "usage": {"input_tokens": 9},
    });
    let call = json!({"functionCall": {"name": "f", "args": {"k": 1}}});
    let gemini = json!({
        "candidates": [{"content": {"parts": [{"text": text}, call, call]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 9},
    });
    let cases = [
        (Kind::Local, chat),
        (Kind::Responses, responses),
        (Kind::Anthropic, anthropic),
        (Kind::Gemini, json!([gemini])),
        (Kind::Gemini, gemini),
    ];
    for (kind, whole) in cases {
        for body in [format!("{whole}"), format!("{whole:#}\n")] {
            let response = read(kind, Reply::page(200, "application/json", body)).await.unwrap();
            assert!(response.message.text() == text, "{kind:?}");
            assert_eq!(calls(&response), json!([["f", {"k": 1}], ["f", {"k": 1}]]), "{kind:?}");
            assert_eq!(response.usage.unwrap().input_tokens, 9);
        }
    }
}
