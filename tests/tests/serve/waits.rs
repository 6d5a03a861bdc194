//! Pauses that carry data, over both APIs.

use adk_core::{MemoryStore, ScriptedModel, SessionKey, SessionStore};
use adk_runner::{AgentBuilder, policy::ask_user};
use adk_tests::{
    home::{Home, wait_until},
    server::{Reply, Server},
    serving::Replica,
};
use serde_json::{Value, json};

use crate::fixture::{Calls, Effects, SESSION, Served, go, run, say, server, until};

fn publishing() -> ScriptedModel {
    ScriptedModel::new().call("publish", json!({"echo": 250})).say("Done.").say("Later.")
}

fn told(model: &ScriptedModel) -> String {
    let request = model.requests().pop().unwrap();
    request.messages.last().unwrap().results().last().unwrap().text().into()
}

/// Starts a turn that waits, and returns the id of its call.
async fn waiting(served: &Served) -> Value {
    served.client.post("turns", go()).await;
    served.client.list("events").await.pop().unwrap()["waiting"][0]["call"]["id"].clone()
}

async fn decision(served: &Served) -> Value {
    served.client.list("events").await.into_iter().find(|event| event["type"] == "decided").unwrap()
}

/// Answers the long-running call of a response of `/run`.
fn respond(events: &Value, response: Value) -> Value {
    let event = events.as_array().unwrap().last().unwrap();
    let call = &event["content"]["parts"][0]["functionCall"];
    assert_eq!(event["longRunningToolIds"], json!([call["id"]]));
    run(
        json!([{"functionResponse": {"id": call["id"], "name": call["name"], "response": response}}]),
    )
}

async fn google(agent: AgentBuilder) -> (Served, Value) {
    let served = Served::agent(agent).await;
    served.client.ok("POST", SESSION, Value::Null).await;
    let asked = served.client.ok("POST", "/run", say("Go.")).await;
    (served, asked)
}

#[tokio::test]
async fn an_edit_and_a_reason_work_on_every_route() {
    type Body = fn(Value) -> Value;
    let cases: [(&str, Body, &str); 4] = [
        ("approve", |call| json!({"call": call, "arguments": {"echo": 120}}), r#""result":120"#),
        (
            "resume",
            |call| json!({"approve": [{"call": call, "arguments": {"echo": 120}}]}),
            r#""result":120"#,
        ),
        ("deny", |call| json!({"call": call, "reason": "Too much."}), "Too much."),
        ("resume", |call| json!({"deny": [{"call": call, "reason": "Too much."}]}), "Too much."),
    ];
    for (route, body, result) in cases {
        let model = publishing();
        let served = Served::agent(Effects::default().agent(model.clone())).await;
        let mut body = body(waiting(&served).await);
        body["by"] = "desk 4".into();

        assert_eq!(served.client.post(route, body).await.0, 200);

        assert!(told(&model).contains(result), "{}", told(&model));
        assert_eq!(decision(&served).await["by"], "desk 4");
    }
}

#[tokio::test]
async fn a_user_decides_in_their_own_name_and_a_misplaced_field_is_refused() {
    let tokens = "token-of-the-user-u user u".parse().unwrap();
    let mut served =
        Served::start(server(Effects::default().agent(publishing())).tokens(tokens)).await;
    served.client = served.client.with("authorization", "Bearer token-of-the-user-u");
    let call = waiting(&served).await;

    for wrong in
        [json!({"call": call, "by": "the boss"}), json!({"call": call, "reason": "Why not."})]
    {
        assert_eq!(served.client.post("approve", wrong).await.0, 422);
    }
    served.client.post("approve", json!({ "call": call })).await;

    assert_eq!(decision(&served).await["by"], "u");
}

#[tokio::test]
async fn a_question_is_answered_natively() {
    let question = json!({"question": "Which?", "options": ["red"]});
    let model = ScriptedModel::new().call("ask_user", question).say(".");
    let served = Served::agent(Effects::default().agent(model.clone()).tool(ask_user())).await;
    let call = waiting(&served).await;

    assert_eq!(served.client.post("answer", json!({"call": call, "answer": "blue"})).await.0, 422);
    assert_eq!(served.client.post("approve", json!({ "call": call })).await.0, 422);
    assert_eq!(served.client.post("answer", json!({"call": call, "answer": "red"})).await.0, 200);

    assert_eq!(told(&model), "red");
}

#[tokio::test]
async fn a_standing_approval_is_given_and_withdrawn() {
    let publish = |model: ScriptedModel, n| model.call("publish", json!({ "n": n })).say(".");
    let (effects, model) = (Effects::default(), (0..3).fold(ScriptedModel::new(), publish));
    let served = Served::agent(effects.agent(model)).await;
    waiting(&served).await;

    assert_eq!(served.client.post("resume", json!({"allow": {"publish": "ever"}})).await.0, 422);
    served.client.post("resume", json!({"allow": {"publish": "session"}})).await;
    served.client.post("turns", go()).await;
    assert_eq!(served.client.post("withdraw", json!({"tool": "publish"})).await.0, 200);

    assert!(waiting(&served).await.is_string());
    assert_eq!(effects.done().len(), 2);
}

#[tokio::test]
async fn a_reviewer_who_answers_during_a_later_turn_is_heard_and_the_worker_runs_the_call() {
    let model = ScriptedModel::new()
        .call("publish", json!({}))
        .call("send", json!({}))
        .say("Sent.")
        .say("Published.");
    let effects = Effects::default();
    let served = Served::agent(effects.agent(model)).await;
    let call = waiting(&served).await;
    effects.hold(true);
    let chat = served
        .client
        .stream("POST", "turns", json!({"text": "Hello.", "keep_waiting": true}))
        .await;
    until(async || effects.done() == ["send"]).await;

    assert_eq!(served.client.post("approve", json!({ "call": call })).await.0, 202);
    effects.hold(false);

    assert_eq!(chat.events().await.unwrap().pop().unwrap()["text"], "Sent.");
    until(async || served.client.list("events").await.pop().unwrap()["text"] == "Published.").await;
    assert_eq!(effects.done(), ["send", "publish"]);
}

#[tokio::test]
async fn a_detached_decision_outlasts_a_writer_that_has_yet_to_let_go() {
    let (effects, store) = (Effects::default(), MemoryStore::new());
    let served = Served::agent(effects.agent(publishing()).store(store.clone())).await;
    let body = json!({"approve": [waiting(&served).await], "detach": true});
    let writer = store.open(&SessionKey::new("assistant", "u", "s")).await.unwrap();
    let after = writer.info().events;
    let lets_go = async {
        writer.receive().await;
        writer.close().await;
    };

    let (answer, ()) = tokio::join!(served.client.post("resume", body), lets_go);

    assert_eq!(answer, (202, json!({"status": "accepted", "after": after})));
    until(async || served.client.list("events").await.pop().unwrap()["text"] == "Done.").await;
    assert_eq!(effects.done(), ["publish"]);
}

#[tokio::test]
async fn a_confirmation_of_adk_carries_an_edit_or_a_reason() {
    for (response, result) in [
        (json!({"confirmed": true, "arguments": {"echo": 120}}), r#""result":120"#),
        (json!({"confirmed": true, "payload": {"echo": 1}}), "250"),
        (json!({"confirmed": false, "reason": "Too much."}), "Too much."),
    ] {
        let model = publishing();
        let (served, asked) = google(Effects::default().agent(model.clone())).await;

        served.client.ok("POST", "/run", respond(&asked, response)).await;

        assert!(told(&model).contains(result), "{}", told(&model));
    }
}

#[tokio::test]
async fn a_question_is_adks_request_for_input() {
    let model = ScriptedModel::new().call("ask_user", json!({"question": "How many?"})).say(".");
    let (served, asked) = google(Effects::default().agent(model.clone()).tool(ask_user())).await;
    let call = &asked[1]["content"]["parts"][0]["functionCall"];
    assert_eq!(
        (&call["name"], &call["args"]["message"]),
        (&json!("adk_request_input"), &json!("How many?"))
    );

    served.client.ok("POST", "/run", respond(&asked, json!({"result": "12"}))).await;

    assert_eq!((told(&model), &decision(&served).await["answer"]), ("12".into(), &json!("12")));
}

#[tokio::test]
async fn a_late_confirmation_goes_on_with_its_own_invocation() {
    let (served, asked) = google(Effects::default().agent(publishing()).keep_waiting(true)).await;
    served.client.ok("POST", "/run", say("Any news?")).await;
    let mut late = respond(&asked, json!({"confirmed": true}));
    late["invocationId"] = asked[0]["invocationId"].clone();
    let keyed = served.client.with("idempotency-key", "answer-1");

    let events = keyed.ok("POST", "/run", late.clone()).await;

    let (call, result) = (
        &asked[0]["content"]["parts"][0]["functionCall"],
        &events[0]["content"]["parts"][0]["functionResponse"],
    );
    assert_eq!((&result["id"], &result["response"]), (&call["id"], &json!({"result": 250})));
    assert_eq!(
        (&events[1]["invocationId"], &events[1]["content"]["parts"][0]["text"]),
        (&asked[0]["invocationId"], &json!("Later."))
    );
    assert_ne!(events[1]["id"], asked[0]["id"]);
    assert_eq!(keyed.ok("POST", "/run", late).await, events);
}

#[tokio::test]
async fn a_webhook_with_only_its_token_finishes_a_job_on_a_later_server() {
    let model = Server::start([Reply::call("mail_send", json!({})), Reply::text("It is ready.")]);
    let job = format!("[jobs.mail_send]\nargument = 'to'\nprefix = '/jobs/'\n{}", Home::mail(0));
    let home = Home::with_model(&model.url(), &job);
    home.write("tokens", "token-of-the-operator admin");
    home.adk(&["run", "--session", "s", "Render"]).exits(3);
    let hook = home.outbox().remove(0);
    let mut serve =
        tokio::process::Command::from(home.command(&["serve", "--listen", "127.0.0.1:0"]));
    let serve = serve.arg("--token-file").arg(home.path("tokens")).kill_on_drop(true);
    let replica = Replica::start(serve).await.unwrap();
    let post = async |path: &str, body| replica.client().call("POST", path, body).await;

    assert_eq!(post(&hook[..hook.len() - 4], json!(1)).await.0, 404);
    assert_eq!(post(&hook, json!({"url": "one"})).await, (200, json!({"status": "accepted"})));
    assert_eq!(post(&hook, json!({"url": "two"})).await, (200, json!({"status": "repeated"})));

    model.until(|model| model.requests().len() == 2).await;
    wait_until(|| home.events("s").pop().unwrap()["text"] == "It is ready.");
    assert_eq!((model.requests()[1].last_text(), home.outbox().len()), (r#"{"url":"one"}"#, 1));
}

#[tokio::test]
async fn a_client_of_adk_answers_a_job_as_a_long_running_tool() {
    let render = |(), context: adk_core::ToolContext| async move {
        context.wait_for_job("job", "a film", async |_| Ok(())).await
    };
    let model = ScriptedModel::new().call("render", json!({})).say(".");
    let agent =
        Effects::default().agent(model.clone()).tool(adk_core::FnTool::new("render", "", render));
    let (served, asked) = google(agent).await;
    let call = &asked[0]["content"]["parts"][0]["functionCall"];

    let response = json!({"id": call["id"], "name": "render", "response": {"url": "here"}});
    served.client.ok("POST", "/run", run(json!([{ "functionResponse": response }]))).await;

    assert_eq!(told(&model), r#"{"url":"here"}"#);
}
