//! Runs a Task with a typed result, and the choice lane, on a real llama-server.
//!
//! `real_policies URL`

use std::sync::{Arc, Mutex};

use adk_core::{EventKind, FnTool, Status, model::Settings};
use adk_internal::lock;
use adk_model::Route;
use adk_runner::{
    Agent, AgentBuilder, RunEvent, Task,
    policy::{Choice, ChoiceLane},
};
use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use serde_json::json;

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Capital {
    city: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Switch {
    device: String,
}

fn agent(url: &str) -> Result<AgentBuilder> {
    let mut settings = Settings::default();
    (settings.temperature, settings.max_output_tokens) = (Some(0.0), Some(128));
    Ok(Agent::builder(Route::local(url, "smollm2").build()?).settings(settings))
}

async fn typed_result(url: &str) -> Result<()> {
    let task = agent(url)?
        .instruction("Report with task_complete, giving status, summary and result.")
        .task(Task::new().result::<Capital>());
    let outcome = task.build()?.run("Which city is the capital of France?").await?;
    println!("Task: {}", json!(outcome));
    ensure!(outcome.status == Status::Completed, "the Task did not complete");
    let capital: Capital = serde_json::from_value(outcome.result.context("no result")?)?;
    ensure!(capital.city == "Paris", "the result is {capital:?}");
    Ok(())
}

async fn choice_lane(url: &str) -> Result<()> {
    let switched = Arc::new(Mutex::new(Vec::new()));
    let switch = FnTool::new("switch_on", "Switches a device on.", {
        let switched = switched.clone();
        move |Switch { device }, _| {
            lock(&switched).push(device);
            async { Ok("It is on.") }
        }
    });
    let lane = ChoiceLane::new(|_| {
        let choice = |name| {
            Choice::new(format!("Turn on the {name}"), "switch_on", json!({ "device": name }))
        };
        ["lamp", "fan", "radio"].map(choice).into()
    });
    let agent = agent(url)?.tool(switch).plugin(lane).build()?;
    for device in ["fan", "radio"] {
        let mut run = agent.run(format!("Please turn on the {device}."));
        let mut generated = None;
        while let Some(event) = run.try_next().await? {
            match &event {
                RunEvent::Event(event) if let EventKind::Reply(reply) = &event.kind => {
                    generated.get_or_insert(reply.model.is_some());
                }
                // Only the pick is of interest, not the sentence after it.
                RunEvent::Event(event) if matches!(event.kind, EventKind::Receipt(_)) => break,
                _ => {}
            }
        }
        let picked = lock(&switched).pop();
        println!(
            "Choice lane: asked for the {device}, picked {picked:?}, generated: {generated:?}"
        );
        ensure!(generated == Some(false) && picked.as_deref() == Some(device), "a wrong pick");
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: real_policies URL")?;
    choice_lane(&url).await?;
    typed_result(&url).await
}
