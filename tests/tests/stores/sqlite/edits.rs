//! Sessions whose rows an operator has changed by SQL.

use std::time::Duration;

use adk_core::ScriptedModel;
use adk_runner::{Agent, Worker, policy::sleep};
use adk_session::SqliteStore;
use futures_util::StreamExt;
use serde_json::json;

#[tokio::test]
async fn a_sleeping_turn_still_wakes_after_a_word_was_removed_from_its_log() {
    let (_folder, path) = super::place();
    let model = ScriptedModel::new().call("sleep", json!({"seconds": 1})).say("Awake.");
    let store = SqliteStore::open(&path).await.unwrap();
    let agent = Agent::builder(model).tool(sleep()).store(store).build().unwrap();
    let session = agent.session("s");
    session.run("Sleep on the secret.").await.unwrap();
    let redact = "UPDATE events SET body = replace(body, 'secret', 'matter')";
    rusqlite::Connection::open(&path).unwrap().execute(redact, []).unwrap();

    let wakes = async {
        let texts =
            session.follow(0).map(|event| event.unwrap().outcome().map(|it| it.text.clone()));
        texts.any(async |text| text.as_deref() == Some("Awake.")).await;
    };
    let worker = Worker::new().agent(agent).run(wakes);

    tokio::time::timeout(Duration::from_secs(60), worker).await.unwrap();
}
