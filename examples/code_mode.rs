//! Python that calls a tool three times in one model step. Each call passes the gate.
//!
//! `cargo run -p adk-tests --example code_mode`

use adk_code::{CodeToolset, MontyExecutorBuilder, Worker};
use adk_core::{FnTool, ScriptedModel, Tool};
use adk_runner::Agent;
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Item {
    name: String,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The interpreter runs in a confined copy of this program, which starts here.
    adk_code::run_worker_if_requested();
    tokio::runtime::Runtime::new()?.block_on(run())
}

async fn run() -> Result<(), Box<dyn std::error::Error>> {
    let price =
        FnTool::new("price", "Quotes a price.", |item: Item, _| async move { Ok(item.name.len()) });
    let price = price.read_only();
    let python = MontyExecutorBuilder::new().worker(Worker::current_exe()).build_repl_factory()?;
    let code = CodeToolset::builder(python).tools([price.spec().clone()]).build()?;

    let script = "total = 0\nfor name in ['tea', 'milk', 'bread']:\n    \
                  total += await price(name=name)\ntotal";
    let model = ScriptedModel::new().call("execute_code", json!({ "code": script })).say("12.");
    let agent = Agent::builder(model.clone()).tool(price).toolset(code).build()?;
    agent.run("What does my list cost?").await?;

    let request = model.requests().remove(1);
    let result = request.messages[2].results().next().ok_or("the model got no result")?;
    println!("{}", result.text());
    assert_eq!(result.content["result"], 12);
    Ok(())
}
