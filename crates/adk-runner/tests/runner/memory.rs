//! `search_memory` and recall.

use adk_core::{
    Event, EventKind, MemoryStore, Message, ModelError, ScriptedModel, SessionKey, SessionStore,
    Status,
    event::Input,
    store::{Commit, Query},
};
use adk_runner::{Agent, AgentBuilder, Resume, Window, policy::Memory};
use serde_json::{Value, json};

async fn said(store: &MemoryStore, (app, user, id): (&str, &str, &str), text: &str) {
    let writer = store.open(&SessionKey::new(app, user, id)).await.unwrap();
    let mut event = Event::new(1, EventKind::Input(Input::new(Message::user(text))));
    event.time_ms = 1_700_000_000_000;
    writer.append(&[event.into()], Commit::Written).await.unwrap();
}

async fn three_lockers() -> MemoryStore {
    let store = MemoryStore::new();
    said(&store, ("assistant", "ann", "old"), "My locker code is 4711.").await;
    said(&store, ("assistant", "bo", "old"), "My locker code is BO-SECRET.").await;
    said(&store, ("other", "ann", "old"), "My locker code is OTHER-SECRET.").await;
    store
}

fn recalling(store: &MemoryStore, model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).store(store.clone()).plugin(Memory::new(store.clone()).recall(3))
}

fn last_told(model: &ScriptedModel) -> String {
    model.requests().pop().unwrap().messages.last().unwrap().text()
}

async fn tool_result(store: &MemoryStore, user: &str, arguments: Value) -> Value {
    let model = ScriptedModel::new().call("search_memory", arguments).say("Done.");
    let agent = Agent::builder(model.clone()).store(store.clone());
    let agent = agent.tool(Memory::new(store.clone()).tool()).build().unwrap();
    agent.session("new").user(user).run("What is my locker code?").await.unwrap();
    let messages = model.requests().pop().unwrap().messages;
    messages.last().unwrap().results().next().unwrap().content.clone()
}

#[tokio::test]
async fn the_tool_finds_the_users_own_words_with_their_date_and_not_the_question() {
    let result = tool_result(&three_lockers().await, "ann", json!({"query": "locker code"})).await;

    let date = "Tue 2023-11-14 22:13 UTC";
    let text = "My locker code is 4711.";
    assert_eq!(
        result["messages"],
        json!([{"date": date, "session": "old", "from": "user", "text": text}])
    );
}

#[tokio::test]
async fn no_argument_of_the_tool_reaches_another_user() {
    let arguments = json!({"query": "user:bo locker SECRET", "user": "bo", "app": "other"});
    let result = tool_result(&three_lockers().await, "cy", arguments).await;
    assert_eq!(result["messages"], json!([]));
}

#[tokio::test]
async fn recall_comes_before_the_message_and_only_from_the_same_user_and_app() {
    let (store, model) = (three_lockers().await, ScriptedModel::new().say("4711.").say("No idea."));
    let agent = recalling(&store, &model).build().unwrap();

    agent.session("new").user("ann").run("What is my locker code?").await.unwrap();
    let told = last_told(&model);
    assert!(told.contains("2023-11-14") && told.contains("4711"), "{told}");
    assert!(!told.contains("SECRET") && told.ends_with("]\n\nWhat is my locker code?"), "{told}");

    agent.session("new").user("cy").run("What is my locker code?").await.unwrap();
    assert_eq!(last_told(&model), "What is my locker code?");
}

#[tokio::test]
async fn a_resumed_turn_sees_what_was_recalled_when_it_began() {
    let store = three_lockers().await;
    let failing = ScriptedModel::new().fail(ModelError::Provider("down".into()));
    let session = recalling(&store, &failing).build().unwrap().session("new").user("ann");
    session.run("What is my locker code?").await.unwrap_err();
    said(&store, ("assistant", "ann", "later"), "The locker code changed to 9000.").await;

    let model = ScriptedModel::new().say("4711.");
    let session = recalling(&store, &model).build().unwrap().session("new").user("ann");
    assert_eq!(session.resume(Resume::new()).await.unwrap().status, Status::Completed);
    assert_eq!(last_told(&model), last_told(&failing));
    assert!(last_told(&model).contains("4711"));
}

#[tokio::test]
async fn an_input_of_stop_words_recalls_nothing() {
    let (store, model) = (three_lockers().await, ScriptedModel::new().say("Yes."));
    let session = recalling(&store, &model).build().unwrap().session("new").user("ann");
    session.run("Is it?").await.unwrap();
    assert_eq!(last_told(&model), "Is it?");
}

#[tokio::test]
async fn a_question_that_was_asked_before_still_recalls_the_fact() {
    let (store, model) = (three_lockers().await, ScriptedModel::new().say("4711."));
    let question = "Which number opens my locker at the swimming pool?";
    said(&store, ("assistant", "ann", "asked"), question).await;
    let session = recalling(&store, &model).build().unwrap().session("new").user("ann");
    session.run(question).await.unwrap();
    assert!(last_told(&model).contains("4711"), "{}", last_told(&model));
}

#[tokio::test]
async fn long_hits_take_the_place_of_several() {
    let (store, model) = (MemoryStore::new(), ScriptedModel::new().say("Yes."));
    for id in ["a", "b", "c"] {
        let long = format!("Lease, draft {id}. {}", "And so on. ".repeat(150));
        said(&store, ("assistant", "ann", id), &long).await;
    }
    said(&store, ("assistant", "ann", "short"), "The lease is signed.").await;
    let session = recalling(&store, &model).build().unwrap().session("new").user("ann");
    session.run("Is there a lease?").await.unwrap();

    let told = last_told(&model);
    assert_eq!((told.matches("draft").count(), told.matches("signed").count()), (1, 1), "{told}");
}

#[tokio::test]
async fn a_fork_does_not_recall_the_turns_that_it_kept() {
    let store = MemoryStore::new();
    let model = ScriptedModel::from_fn(|_| Ok(adk_core::ModelResponse::text("Noted.")));
    let session = recalling(&store, &model).build().unwrap().session("original");
    session.run("The parrot is called Ibsen.").await.unwrap();
    session.fork("fork", None).await.unwrap().run("Feed the parrot.").await.unwrap();
    assert_eq!(last_told(&model), "Feed the parrot.");
}

#[tokio::test]
async fn the_session_itself_is_recalled_only_once_it_has_left_the_window() {
    let store = MemoryStore::new();
    let model = ScriptedModel::from_fn(|_| Ok(adk_core::ModelResponse::text("Noted.")));
    let agent = recalling(&store, &model).window(Window::default().exchanges(4, 2));
    let session = agent.build().unwrap().session("long");
    session.run("The parrot is called Ibsen.").await.unwrap();
    session.run("Feed the parrot.").await.unwrap();
    assert_eq!(last_told(&model), "Feed the parrot.");

    for number in 0..6 {
        session.run(format!("{number}")).await.unwrap();
    }
    session.run("What is the parrot called?").await.unwrap();
    assert!(last_told(&model).contains("Ibsen"), "{}", last_told(&model));
    let log = store.read(session.key(), Query::all()).await.unwrap();
    let has_recalled =
        |kind: &EventKind| matches!(kind, EventKind::Input(i) if !i.recalled.is_empty());
    assert_eq!(log.iter().filter(|event| has_recalled(&event.kind)).count(), 1);
}
