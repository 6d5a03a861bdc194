//! What a model saw at a step, and how one session stands.

use adk_core::{ModelError, ModelResponse, ScriptedModel};
use adk_runner::{Agent, Task, Window};
use adk_server::Tokens;
use serde_json::{Value, json};

use crate::fixture::{Calls, Effects, SESSION, Served, go, server};

#[tokio::test]
async fn each_step_gives_the_request_that_its_model_got() {
    let report = json!({"status": "completed", "summary": "Checked."});
    let model = ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Noted.")))
        .call("send", json!({"echo": "long ".repeat(1000)}))
        .call("auditor", json!({"request": "Check it."}))
        .call("task_complete", report);
    let auditor = Agent::builder(model.clone()).name("auditor").description("Checks.");
    let auditor = auditor.instruction("Doubt all.").task(Task::new()).build().unwrap();
    let agent = Effects::default().agent(model.clone()).instruction("Be brief.").delegate(auditor);
    let agent = agent.instruction_template("This is message {number}.");
    let served = Served::agent(agent.window(Window::default().exchanges(3, 2))).await;
    for number in 0..6 {
        served
            .client
            .post(
                "turns",
                json!({"text": format!("Message {number}."), "state": {"number": number}}),
            )
            .await;
    }

    let events = served.client.list("events").await;
    assert!(events.iter().any(|event| event["type"] == "window"));
    let replies: Vec<_> = events.iter().filter(|event| event["type"] == "reply").collect();
    assert_eq!((replies.len(), model.requests().len()), (9, 9));
    for (reply, sent) in replies.into_iter().zip(model.requests()) {
        let path = format!("{SESSION}/requests/{}", reply["seq"]);
        let shown = served.client.ok("GET", &path, Value::Null).await;
        assert_eq!(shown["messages"], json!(*sent.messages), "{path}");
        assert_eq!(shown["instruction"], *sent.instruction, "{path}");
        let names = shown["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]);
        assert!(names.eq(sent.tools.iter().map(|spec| &spec.name)), "{path}");
    }
    for (seq, status) in [("0", 404), ("1", 404), ("999", 404), ("first", 422)] {
        let path = format!("{SESSION}/requests/{seq}");
        assert_eq!(served.client.call("GET", &path, Value::Null).await.0, status, "{seq}");
    }
}

#[tokio::test]
async fn a_user_sees_the_messages_of_a_step_and_not_the_instruction() {
    let agent = Effects::default().agent(ScriptedModel::new().say("Yes.")).instruction("Secret.");
    let tokens = Tokens::new().user("token-of-the-user-u", "u").unwrap();
    let served = Served::start(server(agent).tokens(tokens)).await;
    let client = served.client.with("authorization", "Bearer token-of-the-user-u");
    client.post("turns", go()).await;

    let shown = client.ok("GET", &format!("{SESSION}/requests/2"), Value::Null).await;

    assert_eq!(shown, json!({"messages": [{"role": "user", "parts": [{"text": "Go."}]}]}));
}

#[tokio::test]
async fn a_session_is_summarised_as_the_list_has_it_and_listed_while_it_needs_a_person() {
    let model = ScriptedModel::new().call("publish", json!({})).fail(ModelError::Unfinished);
    let served = Served::agent(Effects::default().agent(model)).await;
    let get = async |path: &str| served.client.call("GET", path, Value::Null).await;
    assert_eq!(get(&format!("{SESSION}/summary")).await.0, 404);
    let (_, events) = served.client.post("turns", go()).await;

    let (_, summary) = get(&format!("{SESSION}/summary")).await;
    assert_eq!((&summary["status"], &summary["needs_person"]), (&json!("waiting"), &json!(true)));
    assert_eq!(get("/sessions?needs_person=true").await.1["sessions"], json!([summary]));

    let call = &events.as_array().unwrap().last().unwrap()["waiting"][0]["call"]["id"];
    served.client.post("deny", json!({"call": call})).await;
    for query in ["", "&search=Go"] {
        assert_eq!(get(&format!("/sessions?needs_person=true{query}")).await.1["total"], 0);
    }
}
