//! A provider's own fields survive storage, and go back unchanged to it alone.

use adk_core::{Message, ModelRequest, Opaque, Part, Role};
use adk_tests::{routes::Kind, server::Reply};
use serde_json::{Value, json};

use crate::{continue_after, delta, finish, hello, read, sent};

/// Returns the request that follows a reply of `events`.
async fn replayed(kind: Kind, events: impl IntoIterator<Item = Value>) -> Value {
    let mut history = hello().messages.to_vec();
    continue_after(&mut history, read(kind, Reply::events(events)).await.unwrap());
    sent(kind, ModelRequest::new(history)).await
}

#[tokio::test]
async fn reasoning_details_go_back_whole_with_the_id_that_they_name() {
    let text = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "c2Vj", "id": "theirs"});
    let pieces = [text("Let ", ""), text("me.", ""), text("", "c2ln"), sealed.clone()];
    let call = |id| json!({"id": id, "function": {"name": "f", "arguments": "{}"}});
    let last =
        [delta(json!({"tool_calls": [call("theirs"), call("other")]})), finish("tool_calls")];
    let events = pieces.map(|piece| delta(json!({"reasoning_details": [piece]})));
    let body = replayed(Kind::Local, events.into_iter().chain(last)).await;
    let message = &body["messages"][1];
    assert_eq!(message["reasoning_details"], json!([text("Let me.", "c2ln"), sealed]));
    assert_eq!(message["tool_calls"][0]["id"], "theirs");
    assert_ne!(message["tool_calls"][1]["id"], "other");
}

#[tokio::test]
async fn a_signature_on_a_chat_call_goes_back_on_that_call() {
    let extra = json!({"google": {"thought_signature": "c2ln"}});
    let signed = json!({"index": 1, "function": {"name": "g"}, "extra_content": extra});
    let calls = json!({"tool_calls": [{"index": 0, "function": {"name": "f"}}, signed]});
    let body = replayed(Kind::Local, [delta(calls), finish("stop")]).await;
    let calls = &body["messages"][1]["tool_calls"];
    assert_eq!((calls[0].get("extra_content"), &calls[1]["extra_content"]), (None, &extra));
}

#[tokio::test]
async fn thinking_blocks_go_back_through_litellm() {
    let block =
        |text, signature| json!({"type": "thinking", "thinking": text, "signature": signature});
    for last in ["", "Let me."] {
        let pieces = [block("Let ", ""), block("me.", ""), block(last, "c2ln")];
        let events = pieces.map(|piece| delta(json!({"thinking_blocks": [piece]})));
        let body = replayed(Kind::LiteLlm, events.into_iter().chain([finish("stop")])).await;
        assert_eq!(body["messages"][1]["thinking_blocks"], json!([block("Let me.", "c2ln")]));
    }
}

#[tokio::test]
async fn anthropic_thinking_goes_back_in_its_place() {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let redacted = json!({"type": "redacted_thinking", "data": "c2Vj"});
    let text = json!({"type": "text", "text": "Hi"});
    let events = [
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        more(json!({"type": "thinking_delta", "thinking": "Hm."})),
        more(json!({"type": "signature_delta", "signature": "c2ln"})),
        start(1, redacted.clone()),
        start(2, json!({"type": "thinking", "thinking": "Unsigned."})),
        start(3, text.clone()),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
    ];
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"});
    let body = replayed(Kind::Anthropic, events).await;
    assert_eq!(body["messages"][1]["content"], json!([thinking, redacted, text]));
}

#[tokio::test]
async fn gemini_signatures_go_back_on_the_parts_that_had_them() {
    let parts = json!([
        {"text": "Hm.", "thought": true, "thoughtSignature": "MA=="},
        {"text": "One"},
        {"text": " two", "thoughtSignature": "MQ=="},
        {"functionCall": {"id": "theirs", "name": "f", "args": {}}, "thoughtSignature": "Mg=="},
        {"functionCall": {"name": "g", "args": {}}},
        {"text": "", "thoughtSignature": "Mw=="},
    ]);
    let event = json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    let body = replayed(Kind::Gemini, [event]).await;
    assert_eq!(body["contents"][1]["parts"], parts);
    assert_eq!(body["contents"][2]["parts"][0]["functionResponse"]["id"], "theirs");
}

#[tokio::test]
async fn another_hosts_fields_are_left_out_and_the_stored_form_is_still_read() {
    let data = json!({"message": {"reasoning_details": ["c2ln"]}});
    for (provider, returned) in [("chat:localhost", true), ("chat:elsewhere.example", false)] {
        let message =
            Message::new(Role::Assistant, [Part::Opaque(Opaque::new(provider, data.clone()))]);
        let request = ModelRequest::new([Message::user("Hi"), message, Message::user("Again")]);
        assert_eq!(sent(Kind::Local, request).await.to_string().contains("c2ln"), returned);
    }
}
