//! What a fork needs of a store.

use std::sync::{Arc, Mutex};

use adk_core::{File, FnTool, ScriptedModel, SessionStore, Status, ToolContext, ToolError};
use adk_runner::{Agent, Input, Resume};
use serde_json::{Map, Value, json};

pub async fn a_fork_keeps_its_files_doubts_and_keys_when_its_source_is_gone<S>(one: &S, other: &S)
where
    S: SessionStore + Clone + 'static,
{
    let keys = Arc::new(Mutex::new(Vec::new()));
    let agent = |store: &S, model: ScriptedModel| {
        let keys = keys.clone();
        let put = FnTool::new("put", "", move |_: Map<String, Value>, context: ToolContext| {
            keys.lock().unwrap().push(context.idempotency_key().to_owned());
            std::future::ready(Err::<(), _>(ToolError::uncertain("The connection was lost.")))
        });
        Agent::builder(model).tool(put.idempotent()).store(store.clone()).build().unwrap()
    };
    let model = ScriptedModel::new().say("One.").call("put", json!({})).say("Two.");
    let source = agent(one, model).session("s");
    for text in ["first", "second"] {
        let input = Input::new(text).state("n", text).state("user:n", text);
        source.run(input.file(File::new("a.txt", text).unwrap())).await.unwrap();
    }

    let _fork = source.fork("f", Some(1)).await.unwrap();
    one.delete(source.key()).await.unwrap();

    let fork = agent(other, ScriptedModel::new().call("put", json!({})).say("Three.")).session("f");
    let state = other.state(fork.key()).await.unwrap();
    assert_eq!(json!(state), json!({"n": "first", "user:n": "second"}));
    let files = fork.files().await.unwrap();
    assert_eq!(fork.read_file(files.get("a.txt").unwrap()).await.unwrap(), "first");
    let before = keys.lock().unwrap().len();
    if fork.run("again").await.unwrap().status == Status::Waiting {
        fork.resume(Resume::new().approve_all()).await.unwrap();
    }
    let keys = keys.lock().unwrap();
    assert!(keys.len() > before && keys.iter().all(|key| *key == keys[0]), "{keys:?}");
}
