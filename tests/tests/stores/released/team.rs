//! A conversation with an attached file, a file that Python wrote, a summary and a handoff.

use std::sync::Arc;

use adk_code::CodeToolset;
use adk_core::{ScriptedModel, SessionStore, Status, file::File};
use adk_runner::{Agent, Input, Session};
use serde_json::json;

use super::monty;
use crate::{LONG, assert_says};

const ORDERS: &str = "item,count\ntea,3\ncups,4\n";
const SUMMARY: &str = "Ann has ordered seven things.";

fn session(store: &Arc<dyn SessionStore>, desk: &ScriptedModel, clerk: &ScriptedModel) -> Session {
    let code = CodeToolset::builder(monty().build_repl_factory().unwrap()).timeout(LONG);
    let clerk = Agent::builder(clerk.clone()).name("clerk").toolset(code.build().unwrap());
    let desk = Agent::builder(desk.clone()).name("app").handoff(clerk.build().unwrap());
    let summariser = ScriptedModel::new().say(SUMMARY);
    let desk = desk.summarise_with(summariser, Default::default()).store(store.clone());
    desk.build().unwrap().session("team").user("ann")
}

pub(super) async fn begin(store: &Arc<dyn SessionStore>) {
    let code = "rows = open('orders.csv').read().split()[1:]
count = sum([int(row.split(',')[1]) for row in rows])
with open('count.txt', 'w') as file: file.write(str(count))";
    let desk = ScriptedModel::new().call("transfer_to_agent", json!({"agent_name": "clerk"}));
    let clerk = ScriptedModel::new().call("execute_code", json!({"code": code})).say("Seven.");
    let session = session(store, &desk, &clerk.say("You are welcome.").say(SUMMARY));
    let input = Input::new("Count these.").file(File::new("orders.csv", ORDERS).unwrap());
    assert_eq!(session.run(input).await.unwrap().text, "Seven.");
    assert_eq!(session.run("Thank you.").await.unwrap().status, Status::Completed);
    assert!(session.compact().await.unwrap().is_some());
}

pub(super) async fn carry_on(store: &Arc<dyn SessionStore>) {
    let code = "[count, open('count.txt').read()]";
    let clerk = ScriptedModel::new().call("execute_code", json!({"code": code})).say("Still.");
    let session = session(store, &ScriptedModel::new(), &clerk);
    let files = session.files().await.unwrap();
    assert_eq!(session.read_file(files.get("orders.csv").unwrap()).await.unwrap(), ORDERS);

    assert_eq!(session.run("How many were there?").await.unwrap().text, "Still.");

    let messages = clerk.requests().pop().unwrap().messages;
    assert_says(messages[0].text(), SUMMARY);
    assert!(messages.iter().all(|message| message.text() != "Seven."));
    let result = messages.last().unwrap().results().next().unwrap();
    assert_eq!(result.content["result"], json!([7, "7"]));
}
