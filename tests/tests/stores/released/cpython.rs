//! A conversation whose variables, function and class are in the CPython REPL.

use std::sync::Arc;

use adk_code::CodeToolset;
use adk_core::{ScriptedModel, SessionStore};
use adk_runner::Agent;
use adk_sandbox::BubblewrapExecutor;
use serde_json::{Value, json};

use crate::LONG;

const DEFINITIONS: &str = "import collections, dataclasses
@dataclasses.dataclass
class Order:
    item: str
    count: int
orders = [Order('tea', 3), Order('cups', 4)]
letters = collections.Counter('teacup' * 2)
def total():
    return sum(order.count for order in orders)
total()";

/// Runs one turn with a new agent, and returns the snippet's value.
async fn evaluate(store: &Arc<dyn SessionStore>, code: &str) -> Value {
    let repl = BubblewrapExecutor::builder().build_repl_factory().unwrap();
    let toolset = CodeToolset::builder(repl).timeout(LONG).build().unwrap();
    let model = ScriptedModel::new().call("execute_code", json!({"code": code})).say("Done.");
    let agent = Agent::builder(model.clone()).name("app").store(store.clone()).toolset(toolset);
    agent.build().unwrap().session("cpython").user("ann").run("Work it out.").await.unwrap();
    let messages = model.requests().pop().unwrap().messages;
    let result = messages.last().unwrap().results().next().unwrap();
    assert!(!result.is_error, "{result:?}");
    result.content["result"].clone()
}

pub(super) async fn begin(store: &Arc<dyn SessionStore>) {
    assert_eq!(evaluate(store, DEFINITIONS).await, 7);
}

pub(super) async fn carry_on(store: &Arc<dyn SessionStore>) {
    let code = "orders.append(Order('pot', 1))\n[total(), letters['t'], orders[0].item]";
    assert_eq!(evaluate(store, code).await, json!([8, 2, "tea"]));
}
