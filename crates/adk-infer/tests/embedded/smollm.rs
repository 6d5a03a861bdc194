//! A real model, which shows that the arithmetic and the prompt format are right.

use std::sync::LazyLock;

use adk_core::{
    Message, Model, Part, Role, ToolResult,
    model::{Finish, ToolChoice},
};
use adk_infer::{EmbeddedModel, Quantisation};
use futures_util::StreamExt;
use serde_json::json;

use crate::{ask, collect, weather_tool};

const FRANCE: &str = "What is the capital of France?";

static SHARED: LazyLock<EmbeddedModel> = LazyLock::new(|| smollm(Quantisation::Q8_0));

fn smollm(quantisation: Quantisation) -> EmbeddedModel {
    let builder = EmbeddedModel::builder().repository("HuggingFaceTB/SmolLM2-135M-Instruct");
    builder.quantisation(quantisation).build().unwrap()
}

/// The reply and the count are those that llama.cpp gives for the same prompt.
#[tokio::test]
#[ignore = "downloads SmolLM2-135M-Instruct (271 MB)"]
async fn it_answers_as_another_implementation_does() {
    let (deltas, response) = collect(&SHARED, ask(FRANCE, 20)).await;
    assert_eq!(response.message.text(), "The capital of France is Paris.");
    assert_eq!((deltas.len(), response.finish), (7, Finish::Stop));
    assert_eq!(response.usage.unwrap().input_tokens, 27);
    assert_eq!(SHARED.count_tokens(&ask(FRANCE, 20)).await, Ok(27));
}

#[tokio::test]
#[ignore = "downloads SmolLM2-135M-Instruct (271 MB)"]
async fn the_label_with_the_highest_score_is_chosen() {
    for (question, answer) in [("The opposite of hot, in one word?", 1), (FRANCE, 2)] {
        assert_eq!(SHARED.choose(ask(question, 1), &["zz", "Cold", "Paris"]).await, Ok(answer));
    }
}

#[tokio::test]
#[ignore = "downloads SmolLM2-135M-Instruct (271 MB)"]
async fn a_call_and_its_result_extend_the_cached_prompt() {
    let (model, mut request) = (smollm(Quantisation::Q4K), ask("What is the weather in Oslo?", 80));
    (request.tools, request.tool_choice) = (weather_tool(), ToolChoice::Required);
    let first = model.respond(request.clone()).await.unwrap();
    let call = first.message.calls().next().unwrap_or_else(|| panic!("{first:?}"));
    assert_eq!(call.name, "weather_now");
    assert!(call.parsed_arguments().unwrap().is_object());

    let result = Message::new(Role::Tool, [Part::Result(ToolResult::new(call, json!("Snow")))]);
    request.messages = vec![request.messages[0].clone(), first.message.clone(), result].into();
    (request.tool_choice, request.settings.max_output_tokens) = (ToolChoice::Auto, Some(1));
    let second = model.respond(request).await.unwrap().usage.unwrap();
    assert!(second.cached_tokens >= first.usage.unwrap().total() - 2, "{first:?} {second:?}");
}

#[tokio::test]
#[ignore = "downloads SmolLM2-135M-Instruct (271 MB)"]
async fn dropping_the_stream_stops_the_reading_of_a_long_prompt() {
    let (model, story) = (smollm(Quantisation::Q8_0), "The keeper lit the lamp. ".repeat(400));
    model.prepare().await.unwrap();
    // One poll starts the work.
    let mut stream = model.stream(ask(&story, 1));
    assert!(futures_util::FutureExt::now_or_never(stream.next()).is_none());
    drop(stream);
    // Had the reading gone on, this request would have waited for it and found its prefix cached.
    let usage = model.respond(ask(&story[..1000], 1)).await.unwrap().usage.unwrap();
    assert!(usage.cached_tokens < usage.input_tokens / 2, "{usage:?}");
}
