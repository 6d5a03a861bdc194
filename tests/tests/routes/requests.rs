//! What each route puts on the wire.

use adk_core::{
    Image, Message, Model, ModelError, ModelRequest, Part, Role, ToolCall, ToolResult,
    model::ToolChoice,
};
use adk_model::Route;
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::json;

use crate::{builder, hello, route, sent, with_tool};

/// Has a picture, a malformed call, a failure, a result with a picture, and a user who cuts in.
fn everything() -> ModelRequest {
    let picture = Image::new("image/png", "AAAA");
    let (good, bad) =
        (ToolCall::new("a", "look.up", r#"{"k":1}"#), ToolCall::new("b", "look.up", "{"));
    let mut found = ToolResult::new(&good, json!("found"));
    found.images.push(picture.clone());
    let results = [found, ToolResult::error(&bad, "no")].map(Part::Result);
    let request = ModelRequest::new([
        Message::new(Role::User, [Part::Text("See".into()), Part::Image(picture)]),
        Message::new(
            Role::Assistant,
            [Part::Reasoning("Hm.".into()), Part::Call(good), Part::Call(bad)],
        ),
        Message::new(Role::Tool, results),
        Message::user("Stop"),
    ]);
    let mut request = with_tool(request, json!({"type": "object"}));
    request.instruction = "Be \"brief\".".into();
    request.tool_choice = ToolChoice::Required;
    request.settings.temperature = Some(0.5);
    request.settings.max_output_tokens = Some(64);
    request.settings.stop = vec!["END".into()];
    request
}

#[tokio::test]
async fn a_chat_request_has_everything() {
    let picture = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let call = |id, arguments| json!({"type": "function", "id": id, "function": {"name": "look_up", "arguments": arguments}});
    let label = json!({"type": "text", "text": "Images returned by look_up (call a):"});
    let expected = json!({
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be \"brief\"."},
            {"role": "user", "content": [{"type": "text", "text": "See"}, picture]},
            {"role": "assistant", "content": "", "reasoning_content": "Hm.",
             "tool_calls": [call("a", r#"{"k":1}"#), call("b", "{}")]},
            {"role": "tool", "tool_call_id": "a", "content": "found"},
            {"role": "tool", "tool_call_id": "b", "content": r#"{"error":"no"}"#},
            {"role": "user", "content": [label, picture]},
            {"role": "user", "content": "Stop"},
        ],
        "tools": [{"type": "function", "function": {
            "name": "look_up", "description": "Finds a word.", "parameters": {"type": "object"},
        }}],
        "tool_choice": "required", "temperature": 0.5, "max_tokens": 64, "stop": ["END"],
        "stream": true, "stream_options": {"include_usage": true},
    });
    for kind in Kind::CHAT {
        assert_eq!(sent(kind, everything()).await, expected);
    }
}

#[tokio::test]
async fn an_anthropic_request_has_everything_and_two_cache_marks() {
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let (picture, cache) =
        (json!({"type": "image", "source": source}), json!({"type": "ephemeral"}));
    let expected = json!({
        "model": "m",
        "system": [{"type": "text", "text": "Be \"brief\".", "cache_control": cache}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "See"}, picture]},
            {"role": "assistant", "content": [
                {"type": "tool_use", "id": "a", "name": "look_up", "input": {"k": 1}},
                {"type": "tool_use", "id": "b", "name": "look_up", "input": {}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a",
                 "content": [{"type": "text", "text": "found"}, picture]},
                {"type": "tool_result", "tool_use_id": "b",
                 "content": r#"{"error":"no"}"#, "is_error": true},
                {"type": "text", "text": "Stop", "cache_control": cache},
            ]},
        ],
        "tools": [{"name": "look_up", "description": "Finds a word.", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "any"}, "temperature": 0.5, "max_tokens": 64,
        "stop_sequences": ["END"], "stream": true,
    });
    assert_eq!(sent(Kind::Anthropic, everything()).await, expected);
}

#[tokio::test]
async fn a_gemini_request_has_everything_and_vouches_for_foreign_calls() {
    let picture = json!({"inlineData": {"mimeType": "image/png", "data": "AAAA"}});
    let expected = json!({
        "systemInstruction": {"parts": [{"text": "Be \"brief\"."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "See"}, picture]},
            {"role": "model", "parts": [
                {"functionCall": {"name": "look_up", "args": {"k": 1}},
                 "thoughtSignature": "skip_thought_signature_validator"},
                {"functionCall": {"name": "look_up", "args": {}}},
            ]},
            {"role": "user", "parts": [
                {"functionResponse": {"name": "look_up", "response": {"output": "found"},
                                      "parts": [picture]}},
                {"functionResponse": {"name": "look_up", "response": {"error": "no"}}},
            ]},
            {"role": "user", "parts": [{"text": "Stop"}]},
        ],
        "tools": [{"functionDeclarations": [{
            "name": "look_up", "description": "Finds a word.",
            "parametersJsonSchema": {"type": "object"},
        }]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        "generationConfig": {"temperature": 0.5, "maxOutputTokens": 64, "stopSequences": ["END"]},
    });
    assert_eq!(sent(Kind::Gemini, everything()).await, expected);
}

#[tokio::test]
async fn older_gemini_gets_a_results_pictures_beside_it() {
    let server = Server::start([Reply::text("Hi")]);
    let route = Kind::Gemini.builder(&server.url(), "gemini-2.5-pro").build().unwrap();
    route.respond(everything()).await.unwrap();
    let parts = &server.requests()[0].body["contents"][2]["parts"];
    assert_eq!(
        (parts[0]["functionResponse"].get("parts"), &parts[2]["inlineData"]["data"]),
        (None, &json!("AAAA"))
    );
}

#[tokio::test]
async fn a_responses_request_has_everything_and_stores_nothing() {
    let url = "data:image/png;base64,AAAA";
    let picture = json!({"type": "input_image", "image_url": url, "detail": "auto"});
    let text = |text| json!({"type": "input_text", "text": text});
    let expected = json!({
        "model": "m",
        "instructions": "Be \"brief\".",
        "input": [
            {"type": "message", "role": "user", "content": [text("See"), picture]},
            {"type": "function_call", "call_id": "a", "name": "look_up", "arguments": r#"{"k":1}"#},
            {"type": "function_call", "call_id": "b", "name": "look_up", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": [text("found"), picture]},
            {"type": "function_call_output", "call_id": "b", "output": r#"{"error":"no"}"#},
            {"type": "message", "role": "user", "content": [text("Stop")]},
        ],
        "tools": [{
            "type": "function", "name": "look_up", "description": "Finds a word.",
            "parameters": {"type": "object"}, "strict": false,
        }],
        "tool_choice": "required", "temperature": 0.5, "max_output_tokens": 64,
        "include": ["reasoning.encrypted_content"], "store": false, "stream": true,
    });
    assert_eq!(sent(Kind::Responses, everything()).await, expected);
}

#[tokio::test]
async fn a_plain_request_has_nothing_it_does_not_need() {
    let server = Server::start([Reply::text("Hi")]);
    Route::local(server.url(), "").build().unwrap().respond(hello()).await.unwrap();
    let messages = json!([{"role": "user", "content": "Hello"}]);
    let chat =
        json!({"messages": messages, "stream": true, "stream_options": {"include_usage": true}});
    assert_eq!(server.requests()[0].body, chat);
    let gemini = json!({"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]});
    assert_eq!(sent(Kind::Gemini, hello()).await, gemini);
}

#[tokio::test]
async fn reasoning_effort_is_said_in_each_models_words() {
    let gemini = "/generationConfig/thinkingConfig";
    let cases = [
        (Kind::Local, "m", "/reasoning_effort", json!("low")),
        (Kind::Local, "m", "/chat_template_kwargs", json!({"reasoning_effort": "low"})),
        (Kind::Responses, "m", "/reasoning", json!({"effort": "low"})),
        (Kind::Anthropic, "claude-opus-4-6", "/thinking", json!({"type": "adaptive"})),
        (Kind::Anthropic, "claude-opus-4-6", "/output_config", json!({"effort": "low"})),
        (Kind::Anthropic, "claude-haiku-4-5", "/thinking/budget_tokens", json!(1024)),
        (
            Kind::Gemini,
            "gemini-3-pro",
            gemini,
            json!({"thinkingLevel": "low", "includeThoughts": true}),
        ),
        (
            Kind::Gemini,
            "gemini-2.5-pro",
            gemini,
            json!({"thinkingBudget": 1024, "includeThoughts": true}),
        ),
    ];
    for (kind, model, field, expected) in cases {
        let server = Server::start([Reply::text("Hi")]);
        let mut request = hello();
        request.settings.reasoning_effort = Some("low".into());
        request.settings.temperature = Some(0.5);
        kind.builder(&server.url(), model).build().unwrap().respond(request).await.unwrap();
        let body = server.requests().remove(0).body;
        assert_eq!(body.pointer(field), Some(&expected), "{body}");
        assert_eq!(body.to_string().contains("temperature"), kind != Kind::Anthropic);
    }
}

#[tokio::test]
async fn extra_fields_are_added_merged_and_removed() {
    let server = Server::answering(|_| Reply::text("Hi"));
    let chat =
        builder(Kind::Local, &server).extra_body("top_k", 3).extra_body("stream_options", ());
    let gemini = builder(Kind::Gemini, &server).extra_body("generationConfig", json!({"topK": 3}));
    for builder in [chat, gemini] {
        builder.build().unwrap().respond(everything()).await.unwrap();
    }
    let [chat, gemini] = &server.requests()[..] else { panic!() };
    assert_eq!((&chat.body["top_k"], chat.body.get("stream_options")), (&json!(3), None));
    let config = &gemini.body["generationConfig"];
    assert_eq!((&config["topK"], &config["temperature"]), (&json!(3), &json!(0.5)));
}

#[tokio::test]
async fn a_models_name_stays_one_segment_of_the_path() {
    let server = Server::start([Reply::text("Hi")]);
    let route = Kind::Gemini.builder(&server.url(), "models/../a?b").build().unwrap();
    route.respond(hello()).await.unwrap();
    let request = server.requests().remove(0);
    assert_eq!(request.path, "/v1/models/..%2Fa%3Fb:streamGenerateContent");
    assert_eq!(request.query, "alt=sse");
}

#[tokio::test]
async fn a_choice_is_one_constrained_token_without_tools() {
    let server = Server::start([Reply::text("B"), Reply::text("Well")]);
    let route = route(Kind::Local, &server);
    assert_eq!(route.choose(everything(), &["A", "B"]).await, Ok(1));
    let body = server.requests().remove(0).body;
    assert_eq!(
        (&body["grammar"], &body["max_tokens"]),
        (&json!(r#"root ::= "A" | "B""#), &json!(1))
    );
    assert_eq!((body.get("tools"), body.get("tool_choice")), (None, None));
    assert!(matches!(route.choose(hello(), &["A", "B"]).await, Err(ModelError::Protocol(_))));
    let native = crate::route(Kind::Gemini, &server).choose(hello(), &["A"]).await;
    assert!(matches!(native, Err(ModelError::Unsupported(_))));
}
