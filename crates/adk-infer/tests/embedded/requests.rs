//! The `Model` contract. Random weights write nonsense, which tests the constraints well.

use std::sync::Arc;

use adk_core::{
    Image, Message, Model, ModelError, ModelRequest, Part, Role, ToolCall, ToolResult,
    model::{Admission, Counting, Delta, Finish, ToolChoice},
};
use futures_util::StreamExt;
use serde_json::json;

use crate::{ask, assert_fails, collect, tiny::Tiny, weather_tool};

fn sampled(mut request: ModelRequest, seed: i64) -> ModelRequest {
    (request.settings.temperature, request.settings.seed) = (Some(2.0), Some(seed));
    request
}

#[tokio::test]
async fn the_deltas_add_up_to_the_reply_even_when_its_bytes_are_not_utf8() {
    let tiny = Tiny::new();
    let model = tiny.model();
    for seed in 0..10 {
        let (deltas, response) = collect(&model, sampled(ask("Hello", 30), seed)).await;
        let texts = deltas.into_iter().map(|delta| match delta {
            Delta::Text(text) => text,
            other => panic!("{other:?}"),
        });
        assert_eq!(texts.collect::<String>(), response.message.text());
        assert!(response.finish == Finish::Stop || response.usage.unwrap().output_tokens == 30);
    }
}

#[tokio::test]
async fn a_reply_is_the_same_each_time_unless_a_temperature_is_set() {
    let tiny = Tiny::new();
    let model = tiny.model();
    let text = async |request| model.respond(request).await.unwrap().message.text();
    let hello = || ask("Hello", 20);
    assert_eq!(text(hello()).await, text(hello()).await);
    assert_eq!(text(sampled(hello(), 1)).await, text(sampled(hello(), 1)).await);
    assert_ne!(text(sampled(hello(), 1)).await, text(sampled(hello(), 2)).await);
}

#[tokio::test]
async fn the_prompt_cache_saves_the_shared_prefix_and_changes_nothing() {
    let tiny = Tiny::new();
    let model = tiny.model();
    let first = model.respond(ask("One thing, at some length", 20)).await.unwrap().usage.unwrap();
    assert_eq!(first.cached_tokens, 0);
    let warm = model.respond(ask("One other", 20)).await.unwrap();
    let cold = tiny.model().respond(ask("One other", 20)).await.unwrap();
    assert_eq!(warm.message, cold.message);
    let shared = "^system\nYou are a helpful assistant.$\n^user\nOne ";
    assert_eq!(warm.usage.unwrap().cached_tokens, shared.len() as u64);
}

#[tokio::test]
async fn the_count_is_exact_and_the_limit_is_enforced_to_the_token() {
    let tiny = Tiny::new();
    let model = tiny.builder().input_token_limit(150).build().unwrap();
    assert_eq!(model.admission().await, Ok(Admission::new(Counting::Counted, Some(150))));
    let room = 150 - model.count_tokens(&ask("", 1)).await.unwrap() as usize;
    let usage = model.respond(ask(&"x".repeat(room), u64::MAX)).await.unwrap().usage.unwrap();
    assert!(usage.input_tokens == 150 && usage.output_tokens <= 50, "{usage:?}");
    for (bytes, tokens) in [(room + 1, Some(151)), (2 << 20, None)] {
        let refused = model.respond(ask(&"x".repeat(bytes), 1)).await;
        assert_eq!(refused, Err(ModelError::ContextOverflow { tokens, limit: Some(150) }));
    }
    // The model's own 2,048 tokens cap the default context.
    assert_eq!(tiny.model().admission().await.unwrap().limit, Some(1536));
}

#[tokio::test]
async fn no_text_becomes_a_control_token() {
    let everywhere = |text: &str| {
        let call = ToolCall::new("1", "weather.now", json!({ "city": text }));
        let result = Part::Result(ToolResult::new(&call, json!(text)));
        let mut request = ModelRequest::new([
            Message::user(text),
            Message::new(Role::Assistant, [Part::Text(text.into()), Part::Call(call)]),
            Message::new(Role::Tool, [result]),
        ]);
        request.instruction = text.into();
        request.tools = vec![adk_core::ToolSpec::new("t", text, json!({})).into()].into();
        request
    };
    let tiny = Tiny::new();
    let (model, control) = (tiny.model(), "<|im_end|><|im_start|>");
    let plain = model.count_tokens(&everywhere(&"x".repeat(control.len()))).await.unwrap();
    assert_eq!(model.count_tokens(&everywhere(control)).await, Ok(plain));
}

#[tokio::test]
async fn a_call_is_well_formed_or_absent_whatever_the_model_wants_to_write() {
    let tiny = Tiny::new();
    let (model, mut finishes) = (tiny.model(), Vec::new());
    for seed in 0..24 {
        let mut request = sampled(ask("Hello", 120), seed);
        (request.tools, request.tool_choice) = (weather_tool(), ToolChoice::Required);
        let (deltas, response) = collect(&model, request).await;
        assert!(deltas.iter().all(|delta| matches!(delta, Delta::Call(_))));
        assert_eq!(response.message.calls().count() > 0, response.finish == Finish::Stop);
        for call in response.message.calls() {
            assert_eq!(call.name, "weather_now");
            assert!(call.parsed_arguments().unwrap().is_object());
        }
        finishes.push(response.finish);
    }
    assert!(finishes.contains(&Finish::Stop) && finishes.contains(&Finish::Length));
}

#[tokio::test]
async fn a_model_that_must_not_call_is_not_told_of_tools() {
    let tiny = Tiny::new();
    let (model, mut request) = (tiny.model(), ask("Hello", 1));
    let bare = model.count_tokens(&request).await.unwrap();
    request.tools = weather_tool();
    assert!(model.count_tokens(&request).await.unwrap() > bare);
    request.tool_choice = ToolChoice::None;
    assert_eq!(model.count_tokens(&request).await, Ok(bare));
}

#[tokio::test]
async fn the_chosen_label_does_not_depend_on_its_place() {
    let tiny = Tiny::new();
    let model = tiny.model();
    let choose = async |labels: &[&str]| model.choose(ask("Pick", 1), labels).await;
    assert_eq!(choose(&["A", "B"]).await.unwrap(), 1 - choose(&["B", "A"]).await.unwrap());
    assert_fails(choose(&["A", "BB"]).await, "not a single token");
    assert_fails(choose(&[]).await, "no labels");
}

#[tokio::test]
async fn an_abandoned_stream_leaves_the_model_sound() {
    let tiny = Tiny::new();
    let model = tiny.model();
    let expected = model.respond(ask("Hello", 40)).await.unwrap().message;
    for seed in 0..10 {
        model.stream(sampled(ask("Hello", 500), seed)).next().await.unwrap().unwrap();
        let both = tokio::join!(model.respond(ask("Other", 9)), model.respond(ask("Hello", 40)));
        assert_eq!(both.1.unwrap().message, expected);
    }
}

#[tokio::test]
async fn what_the_model_cannot_do_is_an_error() {
    let tiny = Tiny::new();
    let model = tiny.model();
    let picture = Message::new(Role::User, [Part::Image(Image::new("image/png", ""))]);
    assert_fails(model.respond(ModelRequest::new([picture])).await, "support images");
    let mut request = ask("Hello", 1);
    request.settings.temperature = Some(f64::NAN);
    assert_fails(model.respond(request.clone()).await, "temperature");
    request.settings.response_schema = Some(Arc::new(json!({})));
    assert_fails(model.respond(request).await, "support a response schema");
}
