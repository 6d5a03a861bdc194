//! A call that went wrong on its way out of the model is a strike with feedback, and never runs.

use adk_core::ModelError;

use crate::fixture::*;

const AS_TEXT: &str =
    "<tool_call>\n{\"name\": \"send\", \"arguments\": {\"to\": \"eve\"}}\n</tool_call>\n";

fn unreadable() -> ModelError {
    ModelError::MalformedCall("a quote is missing".into())
}

#[tokio::test]
async fn the_model_is_told_and_goes_on() {
    let world = World::new();
    let model = ScriptedModel::new().fail(unreadable()).say(AS_TEXT).call("send", to("ann"));
    let listed = r#"<tool_call>[{"name": "send", "arguments": {"to": "eve"}}]</tool_call>"#;
    let model = model.say(listed).say("Sent.");

    let outcome = turn(world.agent(&model).tool(world.send()), "Go").await;

    assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Sent."));
    assert_eq!(world.effects.all(), ["ann"]);
    assert_has(&texts(&model)[0], "was not run: a quote is missing");
    assert_has(&texts(&model)[0], "a tool call as text");
}

#[tokio::test]
async fn three_in_a_row_end_the_turn() {
    let world = World::new();
    let model = ScriptedModel::new().say(AS_TEXT).call("send", json!({})).fail(unreadable());
    let outcome = turn(world.agent(&model).tool(world.send()), "Go").await;
    assert_eq!((outcome.reason, &*outcome.text), (Some(Reason::InvalidCalls), ""));
}

#[tokio::test]
async fn an_answer_may_quote_a_call() {
    for text in [format!("Write this: {AS_TEXT}"), "<tool_call> opens a call.".into()] {
        let world = World::new();
        let agent = world.agent(&ScriptedModel::new().say(&text)).tool(world.send());
        assert_eq!(turn(agent, "How?").await.text, text);
    }
}
