use std::sync::{Arc, Mutex};

use adk_core::{FnTool, MemoryStore, ScriptedModel, ToolError};
use adk_runner::Agent;
use serde_json::{Value, json};

use crate::{assert_says, exported, key, load};

/// Runs a turn in which the model puts each value, and returns the keys that the tool was given.
async fn put(store: &MemoryStore, values: &[u8], is_lost: bool) -> Vec<String> {
    let keys = Arc::new(Mutex::new(Vec::new()));
    let seen = keys.clone();
    let tool = FnTool::new("put", "Stores.", move |_: Value, context| {
        seen.lock().unwrap().push(context.idempotency_key().to_owned());
        async move { if is_lost { Err(ToolError::uncertain("lost")) } else { Ok("stored") } }
    });
    let mut model = ScriptedModel::new();
    for value in values {
        model = model.call("put", json!({"value": value}));
    }
    let agent = Agent::builder(model.say("Done.")).name("app").store(store.clone());
    let agent = agent.tool(tool.idempotent()).build().unwrap();
    agent.session("s").user("ann").run("Put.").await.unwrap();
    keys.lock().unwrap().clone()
}

#[tokio::test]
async fn a_retry_in_an_imported_session_has_the_key_of_its_first_attempt() {
    let source = MemoryStore::new();
    let first = put(&source, &[1], true).await;
    let text = exported(&source, &key("s")).await;

    let mut new_keys = Vec::new();
    for value in [2, 3] {
        let copy = MemoryStore::new();
        assert!(load(&copy, &text).await.unwrap().is_complete());
        let keys = put(&copy, &[1, value], false).await;
        assert_eq!(keys[0], first[0]);
        new_keys.push(keys[1].clone());
    }
    assert_ne!(new_keys[0], new_keys[1]);
}

#[tokio::test]
async fn an_export_of_version_1_has_no_keys_and_the_report_says_so_if_it_matters() {
    for is_lost in [true, false] {
        let source = MemoryStore::new();
        put(&source, &[1], is_lost).await;
        let text =
            exported(&source, &key("s")).await.replacen(r#""version":2"#, r#""version":1"#, 1);
        let old = format!("{}}}", text.rsplit_once(r#","keys":"#).unwrap().0);

        let report = load(&MemoryStore::new(), old).await.unwrap();

        assert_eq!((report.imported.len(), report.notes.len()), (1, usize::from(is_lost)));
        report.notes.iter().for_each(|note| assert_says(note, "lacks the idempotency keys"));
    }
}
