//! A conversation with state, Python's variables and a call that waits. Every format has it.

use std::sync::Arc;

use adk_code::CodeToolset;
use adk_core::{EventKind, ScriptedModel, SessionStore, Status, store::Search};
use adk_runner::{Agent, Input, Resume, Session};
use serde_json::json;

use super::{Sent, monty, send};
use crate::{LONG, key, log, state};

fn session(store: &Arc<dyn SessionStore>, model: &ScriptedModel, sent: &Sent) -> Session {
    let code = CodeToolset::builder(monty().build_repl_factory().unwrap()).timeout(LONG);
    let agent = Agent::builder(model.clone()).name("app").store(store.clone());
    let agent = agent.toolset(code.build().unwrap()).tool(send(sent).needs_approval());
    agent.build().unwrap().session("s").user("ann")
}

fn first_input() -> Input {
    let input = Input::new("Remember the primes.").key("first");
    input.state("topic", "primes").state("user:name", "Zoë").state("app:version", 1)
}

/// Leaves two finished turns, with Python state and an effect, and a third that waits.
pub(super) async fn begin(store: Arc<dyn SessionStore>) {
    let code = "primes = [2, 3, 5, 7]\ndef total():\n    return sum(primes)\ntotal()";
    let model =
        (ScriptedModel::new().call("execute_code", json!({"code": code})).say("They make 17."))
            .call("send", json!({"to": "Bo"}))
            .say("Bo has it.")
            .call("execute_code", json!({"code": "primes.append(11)"}))
            .call("send", json!({"to": "Cy"}));
    let session = session(&store, &model, &Sent::default());
    assert_eq!(session.run(first_input()).await.unwrap().status, Status::Completed);
    assert_eq!(session.run("Tell Bo.").await.unwrap().status, Status::Waiting);
    assert_eq!(
        session.resume(Resume::new().approve_all()).await.unwrap().status,
        Status::Completed
    );
    assert_eq!(session.run("Add one, and tell Cy.").await.unwrap().status, Status::Waiting);
}

/// Checks that everything that `begin` left is there, and takes the conversation on.
pub(crate) async fn carry_on(store: Arc<dyn SessionStore>) {
    let expected = json!({"topic": "primes", "user:name": "Zoë", "app:version": 1});
    assert_eq!(store.state(&key("s")).await.unwrap(), state(expected));
    let hits = store.search(&Search::new("remembering a prime").user("ann")).await.unwrap();
    assert_eq!((hits[0].seq, &*hits[0].text), (1, "Remember the primes."));
    let before = log(&*store, &key("s")).await;
    assert_eq!(
        before.iter().filter(|event| matches!(event.kind, EventKind::Receipt(_))).count(),
        3
    );

    let model =
        ScriptedModel::new().call("execute_code", json!({"code": "total() * 1000"})).say("Done.");
    let sent = Sent::default();
    let session = session(&store, &model, &sent);
    assert_eq!(session.run(first_input()).await.unwrap().text, "They make 17.");
    let waiting = session.resume(Resume::new()).await.unwrap().waiting;
    let outcome = session.resume(Resume::new().approve(&waiting[0].call.id)).await.unwrap();

    assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Done."));
    assert_eq!(*sent.lock().unwrap(), [json!({"to": "Cy"})]);
    let messages = model.requests().pop().unwrap().messages;
    assert!(messages.iter().any(|message| message.text() == "Bo has it."));
    crate::assert_says(messages.last().unwrap().results().next().unwrap().text(), "28000");
    assert!(log(&*store, &key("s")).await.starts_with(&before));
}
