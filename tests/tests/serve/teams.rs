//! Handoffs and workflows, over both APIs.

use adk_core::ScriptedModel;
use adk_runner::{Agent, Flow, Workflow};
use serde_json::{Value, json};

use crate::fixture::{Calls, Effects, SESSION, Served, say};

#[tokio::test]
async fn googles_events_name_the_agent_in_charge_and_the_transfer() {
    let billing = Agent::builder(ScriptedModel::new().say("One.").say("Two.")).name("billing");
    let first = ScriptedModel::new().call("transfer_to_agent", json!({"agent_name": "billing"}));
    let agent = Effects::default().agent(first).handoff(billing.build().unwrap());
    let served = Served::agent(agent).await;
    served.client.ok("POST", SESSION, Value::Null).await;

    let events = served.client.ok("POST", "/run", say("Go.")).await;
    served.client.ok("POST", "/run", say("More.")).await;

    assert_eq!(events[1]["actions"]["transferToAgent"], "billing");
    let stored = served.client.ok("GET", SESSION, Value::Null).await;
    let authors: Vec<_> =
        stored["events"].as_array().unwrap().iter().map(|it| &it["author"]).collect();
    assert_eq!(authors, ["user", "assistant", "assistant", "billing", "user", "billing"]);
}

#[tokio::test]
async fn a_turn_can_name_a_workflow() {
    let double = Workflow::new("double", "", |number: u32, _: Flow| async move { Ok(2 * number) });
    let served =
        Served::agent(Effects::default().agent(ScriptedModel::new()).workflow(double)).await;

    served.client.post("turns", json!({"text": "21", "workflow": "double"})).await;

    assert_eq!(served.client.list("events").await.pop().unwrap()["result"], 42);
}
