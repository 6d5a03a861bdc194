//! Three researchers in parallel, and then a writer and a critic. Stop it at any point, and the same
//! command goes on where it was. `research.py` is the same workflow as a script.
//!
//! `cargo run -p adk-tests --example research http://127.0.0.1:8080/v1 MODEL "Heat pumps"`

use adk_core::ToolError;
use adk_model::Route;
use adk_runner::{Agent, Flow, Input, Workflow};
use adk_session::SqliteStore;
use anyhow::{Context, Result};
use futures_util::future::try_join_all;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Review {
    is_good: bool,
    advice: String,
}

async fn research(topic: String, flow: Flow) -> Result<String, ToolError> {
    let questions = ["history", "costs", "risks"].map(|angle| format!("The {angle} of: {topic}"));
    let notes: Vec<String> = try_join_all(questions.map(|it| flow.agent("researcher", it))).await?;
    let brief = format!("Topic: {topic}\n\n{}", notes.join("\n\n"));

    let mut draft: String = flow.agent("writer", &brief).await?;
    for _ in 0..2 {
        let review: Review = flow.agent("critic", &draft).await?;
        if review.is_good {
            break;
        }
        let request = format!("{brief}\n\nYour draft: {draft}\n\nImprove it: {}", review.advice);
        draft = flow.agent("writer", request).await?;
    }
    Ok(draft)
}

#[tokio::main]
async fn main() -> Result<()> {
    let argument = |number| std::env::args().nth(number).context("give URL MODEL TOPIC");
    let (model, topic) = (Route::local(argument(1)?, argument(2)?).build()?, argument(3)?);
    let agent = |name: &str, job: &str| Agent::builder(model.clone()).name(name).instruction(job);

    let workflow = Workflow::new("research", "Writes a report on a topic.", research)
        .agent(agent("researcher", "Give the three main facts, briefly.").build()?)
        .agent(agent("writer", "Write a report of one paragraph from the notes.").build()?)
        .agent(agent("critic", "Judge whether the report is clear.").output::<Review>().build()?);
    let store = SqliteStore::open("research.sqlite3").await?;
    let session = Agent::from_workflow(workflow).store(store).build()?.session(&topic);

    let report: String = session.run(Input::new(&topic).key("report")).output().await?;
    println!("{report}");
    Ok(())
}
