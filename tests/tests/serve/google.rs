//! What a client of Google ADK's `api_server` relies on.

use std::process::Stdio;

use adk_core::{
    Image, Message, ModelError, ModelResponse, Part, Role, ScriptedModel, model::Finish,
};
use adk_runner::{Agent, Task};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::fixture::{Calls, Effects, SESSION, Served, field, run, say};

const SESSIONS: &str = "/apps/assistant/users/u/sessions";

async fn served(model: &ScriptedModel) -> (Served, Effects) {
    let effects = Effects::default();
    let served = Served::agent(effects.agent(model.clone())).await;
    served.client.ok("POST", SESSION, Value::Null).await;
    (served, effects)
}

fn part(event: &Value) -> &Value {
    &event["content"]["parts"][0]
}

fn confirm(request: &Value, response: Value) -> Value {
    let call = &part(request)["functionCall"];
    run(
        json!([{"functionResponse": {"id": call["id"], "name": call["name"], "response": response}}]),
    )
}

#[tokio::test]
async fn sessions_are_made_read_changed_listed_and_deleted() {
    let served = Served::agent(Agent::builder(ScriptedModel::new())).await;
    let client = &served.client;
    assert_eq!(client.ok("GET", "/health", Value::Null).await, json!({"status": "ok"}));
    assert_eq!(client.ok("GET", "/list-apps", Value::Null).await, json!(["assistant"]));

    let body = json!({"sessionId": "s", "state": {"k": 1, "user:name": "Ada", "temp:x": 1}});
    let made = client.ok("POST", SESSIONS, body.clone()).await;
    assert_eq!(
        (&made["state"], &made["events"]),
        (&json!({"k": 1, "user:name": "Ada"}), &json!([]))
    );
    let exists = (409, json!({"detail": "Session already exists: s"}));
    assert_eq!(client.call("POST", SESSIONS, body).await, exists);

    let patched = client.ok("PATCH", SESSION, json!({"state_delta": {"k": 2}})).await;
    assert_eq!(patched["state"]["k"], 2);
    assert_eq!(patched["events"][0]["actions"]["stateDelta"], json!({"k": 2}));

    let odd = client.ok("POST", &format!("{SESSIONS}/a%2Fb%20%C3%A9"), Value::Null).await;
    assert_eq!((&odd["id"], &odd["state"]), (&json!("a/b é"), &json!({"user:name": "Ada"})));
    assert_eq!(client.ok("DELETE", SESSION, Value::Null).await, Value::Null);
    let listed = client.ok("GET", SESSIONS, Value::Null).await;
    assert_eq!(field(listed.as_array().unwrap(), "id"), ["a/b é"]);

    let gone = (404, json!({"detail": "Session not found"}));
    assert_eq!(client.call("GET", SESSION, Value::Null).await, gone);
    assert_eq!(client.call("PATCH", SESSION, json!({"stateDelta": {}})).await, gone);
    let (status, answer) = client.call("POST", "/run", say("Hello.")).await;
    assert_eq!((status, answer), (404, json!({"detail": "Session not found: s"})));
    assert_eq!(client.call("GET", "/apps/other/users/u/sessions", Value::Null).await.0, 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_many_clients_makes_a_session() {
    let served = Served::agent(Agent::builder(ScriptedModel::new())).await;
    let attempts = (0..16).map(|n| served.client.call("POST", SESSION, json!({"n": n})));
    let answers = futures_util::future::join_all(attempts).await;
    let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.0 == 200);
    assert!(won.len() == 1 && lost.iter().all(|answer| answer.0 == 409));
    assert_eq!(served.client.ok("GET", SESSION, Value::Null).await, won[0].1);
}

#[tokio::test]
async fn a_run_returns_the_events_that_the_session_then_has() {
    let model = ScriptedModel::new().call("send", json!({"to": "ada"})).say("It was sent.");
    let (served, _) = served(&model).await;
    let mut body = say("Send it.");
    body["streaming"] = true.into();
    let events =
        served.client.send("POST", "/run_sse", &body).await.unwrap().events().await.unwrap();
    let (pieces, whole): (Vec<_>, Vec<_>) =
        events.into_iter().partition(|it| it["partial"] == true);

    let [call, result, reply] = &whole[..] else { panic!("{whole:?}") };
    assert_eq!(part(call)["functionCall"]["args"], json!({"to": "ada"}));
    let answer = json!({"id": part(call)["functionCall"]["id"], "name": "send", "response": {"result": "done"}});
    assert_eq!(part(result)["functionResponse"], answer);
    let text: String = pieces.iter().map(|piece| part(piece)["text"].as_str().unwrap()).collect();
    assert_eq!((text.as_str(), &part(reply)["text"]), ("It was sent.", &json!("It was sent.")));
    assert!(pieces.len() > 1 && pieces.iter().all(|piece| piece["id"] == reply["id"]));

    let session = served.client.ok("GET", SESSION, Value::Null).await;
    assert_eq!(part(&session["events"][0])["text"], "Send it.");
    assert_eq!(session["events"].as_array().unwrap()[1..], whole);
}

#[tokio::test]
async fn a_long_session_is_read_whole() {
    let (served, _) = served(&ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Yes.")))).await;
    let turns: Vec<_> = (0..70).map(|turn| format!("Turn {turn}.")).collect();
    for turn in &turns {
        served.client.ok("POST", "/run", say(turn)).await;
    }
    let session = served.client.ok("GET", SESSION, Value::Null).await;
    let said = session["events"].as_array().unwrap().iter().step_by(2);
    assert_eq!(said.map(|event| part(event)["text"].as_str().unwrap()).collect::<Vec<_>>(), turns);
}

#[tokio::test]
async fn a_repeated_request_gets_the_same_events_and_has_no_second_effect() {
    let model = ScriptedModel::new().call("send", json!({})).say("Sent.").say("Later.");
    let (served, effects) = served(&model).await;
    let keyed = served.client.with("idempotency-key", "order-1");
    let first = keyed.ok("POST", "/run", say("Send it.")).await;
    served.client.ok("POST", "/run", say("And now?")).await;
    assert_eq!(keyed.ok("POST", "/run", say("Send it.")).await, first);
    assert_eq!(keyed.call("POST", "/run", say("Something else.")).await.0, 422);
    assert_eq!(effects.done(), ["send"]);
}

#[tokio::test]
async fn approvals_use_the_confirmation_protocol() {
    let model =
        ScriptedModel::new().call("publish", json!({"n": 1})).call("publish", json!({"n": 2}));
    let (served, effects) = served(&model.say("One of two.")).await;
    let client = &served.client;
    let asked = client.ok("POST", "/run", say("Publish.")).await;
    let request = &part(&asked[1])["functionCall"];
    assert_eq!(request["args"]["originalFunctionCall"], part(&asked[0])["functionCall"]);
    assert_eq!(asked[1]["longRunningToolIds"], json!([request["id"]]));
    assert_eq!(
        client.call("POST", "/run", confirm(&asked[1], json!({"confirmed": "yes"}))).await.0,
        422
    );
    assert!(effects.done().is_empty());

    let again = client.ok("POST", "/run", confirm(&asked[1], json!({"confirmed": true}))).await;
    assert_eq!(part(&again[0])["functionResponse"]["name"], "publish");
    assert_eq!(again[0]["invocationId"], asked[0]["invocationId"]);
    let wrapped = json!({"response": r#"{"confirmed": false}"#});
    let ended = client.ok("POST", "/run", confirm(&again[2], wrapped)).await;
    assert_eq!(part(&ended[1])["text"], "One of two.");
    assert_eq!(effects.done(), ["publish"]);
}

#[tokio::test]
async fn a_repeated_confirmation_continues_its_turn_and_has_no_second_effect() {
    let down = ModelError::Connection("the model is down".into());
    let model = ScriptedModel::new().call("publish", json!({})).fail(down).say("Published.");
    let (served, effects) = served(&model).await;
    let asked = served.client.ok("POST", "/run", say("Publish.")).await;
    let answer = |confirmed: bool| confirm(&asked[1], json!({"confirmed": confirmed}));
    let keyed = served.client.with("idempotency-key", "answer-1");
    assert_eq!(keyed.send("POST", "/run", &answer(true)).await.unwrap().status, 500);

    let events = keyed.ok("POST", "/run", answer(true)).await;
    assert_eq!(part(&events[0])["functionResponse"]["name"], "publish");
    assert_eq!(part(events.as_array().unwrap().last().unwrap())["text"], "Published.");
    assert_eq!(keyed.ok("POST", "/run", answer(true)).await, events);
    assert_eq!(keyed.call("POST", "/run", answer(false)).await.0, 422);
    assert_eq!(effects.done(), ["publish"]);
}

#[tokio::test]
async fn a_failed_run_is_reported_and_can_be_resumed() {
    let down = || ModelError::Connection("the model is down".into());
    let (served, _) = served(&ScriptedModel::new().fail(down()).fail(down()).say("Back.")).await;
    let response = served.client.send("POST", "/run", &say("One.")).await.unwrap();
    assert_eq!(response.status, 500);
    assert_eq!(response.text().await.unwrap(), "Internal Server Error: the model is down");

    let response = served.client.send("POST", "/run_sse", &say("Two.")).await.unwrap();
    let events = response.events().await.unwrap();
    assert_eq!(events[0]["errorCode"], "MODEL_ERROR");
    assert_eq!(events[1]["error"], "ModelError: the model is down");

    let resume = |id: &Value| json!({"userId": "u", "sessionId": "s", "invocationId": id});
    assert_eq!(served.client.call("POST", "/run", resume(&json!("other"))).await.0, 422);
    let resumed = served.client.ok("POST", "/run", resume(&events[0]["invocationId"])).await;
    assert_eq!(part(&resumed[0])["text"], "Back.");
}

#[tokio::test]
async fn a_given_history_and_a_picture_reach_the_model() {
    let model = ScriptedModel::new().say("A dot.");
    let served = Served::agent(Agent::builder(model.clone())).await;
    let said = |author, text| json!({"author": author, "content": {"parts": [{"text": text}]}});
    let events = [said("user", "I am Ada."), said("assistant", "Hello, Ada.")];
    let made =
        served.client.ok("POST", SESSIONS, json!({"sessionId": "s", "events": events})).await;
    assert_eq!(field(made["events"].as_array().unwrap(), "author"), ["user", "assistant"]);

    let picture = json!([{"inline_data": {"mime_type": "image/png", "data": "-_8"}}]);
    served.client.ok("POST", "/run", run(picture)).await;
    let picture = Message::new(Role::User, [Part::Image(Image::new("image/png", "+/8="))]);
    let expected = [Message::user("I am Ada."), Message::assistant("Hello, Ada."), picture];
    assert_eq!(model.requests()[0].messages[..], expected);
}

#[tokio::test]
async fn replies_in_a_row_of_a_given_history_reach_the_model_as_one() {
    let model = ScriptedModel::new().say("Three.");
    let served = Served::agent(Agent::builder(model.clone())).await;
    let said = |author, text| json!({"author": author, "content": {"parts": [{"text": text}]}});
    let mut first = said("writer", "One.");
    first["actions"] = json!({"stateDelta": {"k": 1, "kept": 1}});
    let change = json!({"actions": {"stateDelta": {"k": 2}}});
    let events = [said("user", "Count."), first, change, said("critic", "Two.")];
    let made =
        served.client.ok("POST", SESSIONS, json!({"sessionId": "s", "events": events})).await;
    assert_eq!(made["state"], json!({"k": 2, "kept": 1}));

    served.client.ok("POST", "/run", say("Go on.")).await;
    let texts: Vec<String> = model.requests()[0].messages.iter().map(Message::text).collect();
    assert_eq!(texts, ["Count.", "One.\n\nTwo.", "Go on."]);
}

#[tokio::test]
async fn a_bad_body_is_refused_with_the_place_of_its_fault() {
    let (served, _) = served(&ScriptedModel::new()).await;
    let blob = |kind, data| run(json!([{"inlineData": {"mimeType": kind, "data": data}}]));
    let parts = |rest: &str| format!("body.newMessage.parts{rest}");
    for (body, place) in [
        (json!({}), "body.userId".into()),
        (json!([]), "body".into()),
        (json!({"userId": 5, "sessionId": "s"}), "body.userId".into()),
        (json!({"userId": "u", "sessionId": "s"}), "body.newMessage".into()),
        (run(json!("hello")), parts("")),
        (run(json!([{"text": "a"}, {"fileData": {}}])), parts(".1")),
        (run(json!([{"functionResponse": {"id": "x", "name": "send"}}])), parts(".0")),
        (blob("application/pdf", "AAAA"), parts(".0.inlineData.mimeType")),
        (blob("image/png", "not base64!"), parts(".0.inlineData.data")),
    ] {
        let (status, answer) = served.client.call("POST", "/run", body).await;
        let found = answer["detail"][0]["loc"].as_array().unwrap().iter().map(Value::to_string);
        assert_eq!((status, found.collect::<Vec<_>>().join(".").replace('"', "")), (422, place));
    }
    assert_eq!(served.client.call("POST", "/run", say("  ")).await.0, 422);
    assert_eq!(
        served.client.send_bytes("POST", "/run", b"{\"a\": \xff").await.unwrap().status,
        422
    );
    assert_eq!(served.client.list("events").await.len(), 1, "a refused request logs nothing");
}

/// Prints which events are final responses, and fails on any field that the class would drop.
const PARSE: &str = "
import json, sys
from google.adk.events import Event
from google.adk.sessions import Session
session, live = json.load(sys.stdin)
Session.model_validate_json(json.dumps(session))
for sent in session['events'] + live:
    event = Event.model_validate_json(json.dumps(sent))
    kept = event.model_dump(mode='json', by_alias=True, exclude_none=True)
    assert kept == sent, (kept, sent)
print([Event.model_validate_json(json.dumps(e)).is_final_response() for e in live[:4]])
";

#[tokio::test]
#[ignore = "needs google-adk; `cargo xtask ci` installs it"]
async fn google_adk_parses_every_kind_of_event() {
    let thinking = [Part::Reasoning("Hm.".into()), Part::Text("Done.".into())];
    let model = ScriptedModel::new()
        .call("send", json!({}))
        .say("Sent.")
        .call("charge", json!({}))
        .call("auditor", json!({"request": "Check."}))
        .call("publish", json!({}))
        .then(ModelResponse::new(Message::new(Role::Assistant, thinking), Finish::Stop))
        .then(ModelResponse::new(Message::assistant("Cut"), Finish::Length));
    let done = json!({"status": "completed", "summary": "Fine."});
    let auditor = Agent::builder(ScriptedModel::new().call("task.complete", done)).name("auditor");
    let auditor = auditor.task(Task::new()).build().unwrap();
    let served = Served::agent(Effects::default().agent(model).delegate(auditor)).await;
    let client = &served.client;
    client.ok("POST", SESSION, json!({"k": 1})).await;
    client.ok("PATCH", SESSION, json!({"stateDelta": {"k": 2}})).await;

    let stream = async |mut body: Value| {
        body["streaming"] = true.into();
        client.send("POST", "/run_sse", &body).await.unwrap().events().await.unwrap()
    };
    let mut live =
        stream(run(json!([{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]))).await;
    live.extend(stream(say("Go on.")).await);
    live.extend(stream(confirm(live.last().unwrap(), json!({"confirmed": true}))).await);
    live.extend(stream(say("More.")).await);
    assert_eq!(live.last().unwrap()["errorCode"], "TRUNCATED");
    let session = client.ok("GET", SESSION, Value::Null).await;

    let mut python = Command::new(std::env::var("ADK_TEST_GOOGLE_ADK_PYTHON").unwrap());
    let python = python.args(["-c", PARSE]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().unwrap();
    let input = json!([session, live]).to_string();
    python.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let printed = String::from_utf8(python.wait_with_output().await.unwrap().stdout).unwrap();
    assert_eq!(printed.trim(), "[False, False, False, True]");
}
