//! One turn that delegates to many parallel Tasks, with its session in SQLite: `tasks URL FILE`.
//!
//! The Tasks' model is on the scripted server. The one that asks for them is in this process and
//! takes no time, so the turn would take just as long as one Task if the kit cost nothing.

use std::{env, time::Instant};

use adk_core::{ModelResponse, ScriptedModel, Status};
use adk_model::Route;
use adk_runner::{Agent, Task};
use adk_session::SqliteStore;
use anyhow::{Context, Result, ensure};
use serde_json::json;
use workload::{chat, ms};

const TASKS: usize = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let route = Route::local(env::args().nth(1).context("give a URL")?, chat::MODEL).build()?;
    let store = SqliteStore::open(env::args().nth(2).context("give a file")?).await?;
    let clerk = Agent::builder(route).name("clerk").task(Task::new()).parallel().build()?;
    let requests = (0..TASKS).map(|number| ("clerk", json!({"request": chat::question(number)})));
    let model = ScriptedModel::new().then(ModelResponse::calls(requests)).say("Done.");
    let agent = Agent::builder(model.clone()).delegate(clerk).store(store.clone()).build()?;

    let began = Instant::now();
    let outcome = agent.run("Check every order.").await?;
    let time = began.elapsed();

    let last = model.requests().pop().context("no request")?;
    let results = last.messages.iter().flat_map(|message| message.results());
    let done = results.filter(|result| result.content["status"] == "completed").count();
    ensure!(outcome.status == Status::Completed && done == TASKS, "only {done} Tasks completed");
    println!("{}", json!({"time": ms(time)}));
    store.close().await;
    Ok(())
}
