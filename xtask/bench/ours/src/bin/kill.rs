//! The kill test, with default settings and a model that tries a failed call once more.

use std::{env, fs::File, io::Write, path::PathBuf};

use adk_core::{FnTool, ModelResponse, ScriptedModel, State};
use adk_runner::{Agent, Resume};
use adk_session::SqliteStore;
use anyhow::{Context, Result};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let starts = env::args().nth(1).context("say start or resume")? == "start";
    let folder = PathBuf::from(env::args().nth(2).context("give a folder")?);
    let effects = File::options().create(true).append(true).open(folder.join("effects"))?;
    let pay = FnTool::new("pay", "Pays the bill.", move |_: State, _| {
        let written = writeln!(&effects, "paid");
        if starts {
            workload::die();
        }
        async { Ok(written?) }
    });
    let model = ScriptedModel::from_fn(|request| {
        let results: Vec<_> = request.messages.iter().flat_map(|it| it.results()).collect();
        Ok(match results[..] {
            [] => ModelResponse::calls([("pay", json!({}))]),
            [first] if first.is_error => ModelResponse::calls([("pay", json!({}))]),
            _ => ModelResponse::text("Done."),
        })
    });
    let store = SqliteStore::open(folder.join("sessions.sqlite3")).await?;
    let session = Agent::builder(model).tool(pay).store(store).build()?.session("bill");
    let run = if starts { session.run("Pay the bill.") } else { session.resume(Resume::new()) };
    let outcome = run.await?;
    println!("{}, with {} call reported as uncertain", outcome.status, outcome.uncertain.len());
    Ok(())
}
