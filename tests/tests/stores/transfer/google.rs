//! Conversations of google-adk, imported and then continued by the real runner.

use adk_core::{EventKind, FnTool, MemoryStore, Message, Part, Role, ScriptedModel, State, Status};
use adk_runner::Agent;
use adk_session::{ImportReport, import};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::google_files::database;
use crate::{assert_says, key, log};

fn event(author: &str, parts: Value) -> Value {
    json!({"author": author, "invocation_id": "e-1", "content": {"parts": parts}})
}

pub(super) fn user(text: &str) -> Value {
    event("user", json!([{"text": text}]))
}

pub(super) fn model(text: &str) -> Value {
    event("agent", json!([{"text": "Hm.", "thought": true}, {"text": text}]))
}

/// Calls are given by id and name. Each has its id as its one argument.
fn calls(calls: &[(&str, &str)]) -> Value {
    let part = |(id, name): &(&str, &str)| json!({"function_call": {"id": id, "name": name, "args": {"k": id}}});
    event("agent", calls.iter().map(part).collect())
}

fn response(author: &str, id: &str, name: &str, value: u8) -> Value {
    event(
        author,
        json!([{"function_response": {"id": id, "name": name, "response": {"v": value}}}]),
    )
}

async fn imported(events: &[Value]) -> (MemoryStore, ImportReport) {
    let (store, folder) = (MemoryStore::new(), tempfile::tempdir().unwrap());
    let report = import(&store, database(folder.path(), "DELETE", events).1).await.unwrap();
    assert_eq!(report.imported, [key("s")]);
    (store, report)
}

fn session(store: &MemoryStore, model: &ScriptedModel) -> adk_runner::Session {
    let send = FnTool::new("send", "Sends a letter.", |_: State, _| async { Ok("sent") });
    let agent = Agent::builder(model.clone()).name("app").store(store.clone()).tool(send);
    agent.window(None).build().unwrap().session("s").user("ann")
}

/// Runs a turn, and returns the history that the model saw. The model refuses an invalid one.
async fn history(store: &MemoryStore) -> Vec<Message> {
    let model = ScriptedModel::new().call("send", json!({"new": true})).say("Done.");
    assert_eq!(session(store, &model).run("Go on.").await.unwrap().status, Status::Completed);
    model.requests()[0].messages.split_last().unwrap().1.to_vec()
}

fn outline(history: &[Message]) -> Vec<String> {
    let part = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Call(call) => format!("{}()", call.name),
        Part::Result(result) if result.is_error => "<error>".into(),
        Part::Result(result) => format!("<{}>", result.content["v"]),
        _ => String::new(),
    };
    history.iter().map(|message| message.parts().iter().map(part).collect()).collect()
}

#[tokio::test]
async fn turns_calls_images_and_usage_carry_over_and_every_original_is_kept() {
    let picture = json!({"inline_data": {"mime_type": "image/png", "data": "-_8"}});
    let mut last = model("Both done.");
    last["usage_metadata"] = json!({"prompt_token_count": 100, "total_token_count": 120});
    let events = [
        event("user", json!([{"text": "Look."}, picture])),
        calls(&[("a", "one"), ("b", "two")]),
        response("agent", "b", "two", 2),
        response("agent", "a", "one", 1),
        last,
    ];
    let (store, report) = imported(&events).await;
    assert_eq!(report.to_string(), "imported 1 session");

    let outcome = session(&store, &ScriptedModel::new()).resume(Default::default()).await.unwrap();
    assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Both done."));
    assert_eq!((outcome.usage.input_tokens, outcome.usage.output_tokens), (100, 20));
    let history = history(&store).await;
    assert_eq!(outline(&history), ["Look.", "one()two()", "<1><2>", "Both done."]);
    assert!(matches!(&history[0].parts()[1], Part::Image(image) if image.base64 == "+/8="));
    assert_eq!(history[3].parts()[0], Part::Reasoning("Hm.".into()));

    let log = log(&store, &key("s")).await;
    let originals = log.iter().filter_map(|event| match &event.kind {
        EventKind::Record(record) => record.data.as_str(),
        _ => None,
    });
    assert!(originals.eq(events.iter().map(Value::to_string)));
}

#[tokio::test]
async fn a_call_without_a_result_is_uncertain_and_is_not_repeated_unasked() {
    let (store, report) = imported(&[user("Send it."), calls(&[("a", "send")])]).await;
    assert_says(report, "now uncertain: 1");

    let model = ScriptedModel::new().call("send", json!({"k": "a"}));
    let outcome = session(&store, &model).run("Try again.").await.unwrap();

    assert_eq!(outcome.status, Status::Waiting);
    assert_says(model.requests()[0].messages[2].results().next().unwrap().text(), "not known");
}

#[tokio::test]
async fn a_confirmation_that_was_pending_is_reported() {
    let asked = calls(&[("a", "adk_request_confirmation"), ("b", "adk_request_confirmation")]);
    let answer = response("user", "a", "adk_request_confirmation", 1);
    assert_says(imported(&[user("Go."), asked, answer]).await.1, "cannot be answered here: 1");
}

#[tokio::test]
async fn irregular_conversations_become_valid_ones() {
    let rewind = json!({"author": "user", "actions": {"rewind_before_invocation_id": "e-2"}});
    let second = |mut event: Value| {
        event["invocation_id"] = "e-2".into();
        event
    };
    let audio = json!([{"inline_data": {"mime_type": "audio/wav", "data": "AAAA"}}]);
    let late = r#"[An earlier call of send has returned: {"v":2}]"#;
    let cases: [(Vec<Value>, &[&str]); 7] = [
        (
            vec![model("Welcome."), model("Ask away.")],
            &["[The agent spoke first.]", "Welcome.\n\nAsk away."],
        ),
        // Two agents work side by side.
        (
            vec![
                user("Go."),
                calls(&[("a", "x")]),
                calls(&[("b", "x")]),
                response("p", "b", "x", 2),
                response("q", "a", "x", 1),
                model("Ok."),
            ],
            &["Go.", "x()", "<1>", "x()", "<2>", "Ok."],
        ),
        // An id is used again, after a call that was never answered.
        (
            vec![
                user("Go."),
                calls(&[("a", "x")]),
                user("Again."),
                calls(&[("a", "x")]),
                response("agent", "a", "x", 1),
                model("Ok."),
            ],
            &["Go.", "x()", "<error>", "[No reply was given.]", "Again.", "x()", "<1>", "Ok."],
        ),
        (
            vec![
                user("Go."),
                calls(&[("", "x"), ("", "x")]),
                response("agent", "", "x", 1),
                response("agent", "", "x", 2),
                model("Ok."),
            ],
            &["Go.", "x()x()", "<1><2>", "Ok."],
        ),
        // A person confirms a call, which is then answered a second time.
        (
            vec![
                user("Go."),
                calls(&[("a", "send")]),
                calls(&[("c", "adk_request_confirmation")]),
                response("agent", "a", "send", 1),
                response("user", "c", "adk_request_confirmation", 0),
                response("agent", "a", "send", 2),
                model("Ok."),
            ],
            &["Go.", "send()", "<1>", late, "Ok."],
        ),
        (
            vec![user("Go."), model("Ok."), second(user("Oops.")), second(model("Oh.")), rewind],
            &["Go.", "Ok."],
        ),
        (
            vec![event("user", audio), json!({"author": "agent", "error_code": "SAFETY"})],
            &["[An attachment is not shown: audio/wav]", "[No reply was given.]"],
        ),
    ];
    for (events, expected) in cases {
        assert_eq!(outline(&history(&imported(&events).await.0).await), expected);
    }
}

fn any_event() -> impl Strategy<Value = Value> {
    let id = || proptest::sample::select(&["", "a", "b"][..]);
    prop_oneof![
        Just(user("Hi.")),
        Just(model("Ok.")),
        Just(json!({"author": 1, "content": {"parts": [null, {"text": 1}, {"function_call": 1}]}})),
        vec((id(), Just("x")), 0..3).prop_map(|list| calls(&list)),
        id().prop_map(|id| response("agent", id, "x", 1)),
        id().prop_map(|id| response("user", id, "x", 2)),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_order_of_events_can_be_continued(events in vec(any_event(), 0..12)) {
        let history = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
            .block_on(async { history(&imported(&events).await.0).await });
        prop_assert!(history.first().is_none_or(|first| first.role() == Role::User));
        prop_assert!(history.windows(2).all(|pair| pair[0].role() != pair[1].role()), "{:?}", outline(&history));
    }
}
