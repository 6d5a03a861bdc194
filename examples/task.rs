//! An agent that delegates to a Task with a typed result, with the run read as a stream.
//!
//! `cargo run -p adk-tests --example task`

use adk_core::{EventKind, ScriptedModel};
use adk_runner::{Agent, RunEvent, Task};
use futures_util::TryStreamExt;
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Finding {
    /// Whether the figure is right.
    correct: bool,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report =
        json!({"status": "completed", "summary": "It is 42.", "result": {"correct": true}});
    let auditor = Agent::builder(ScriptedModel::new().call("task_complete", report))
        .name("auditor")
        .description("Checks a figure.")
        .task(Task::new().result::<Finding>())
        .build()?;
    let model = ScriptedModel::new().call("auditor", json!({"request": "6 × 7 = 42?"})).say("Yes.");
    let agent = Agent::builder(model).delegate(auditor).build()?;

    let (mut run, mut finding) = (agent.run("Is my sum right?"), None::<Finding>);
    while let Some(event) = run.try_next().await? {
        if let RunEvent::Event(event) = event
            && let EventKind::Ended(outcome) = &event.kind
        {
            println!("{}: {}", if event.branch.is_some() { "Task" } else { "Agent" }, outcome.text);
            if let Some(result) = &outcome.result {
                finding = Some(serde_json::from_value(result.clone())?);
            }
        }
    }
    assert!(finding.is_some_and(|finding| finding.correct));
    Ok(())
}
