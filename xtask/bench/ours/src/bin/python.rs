//! The REPL in a confined worker: `python CASE [FILE]`. With a file, its state is stored with a
//! session in that database.

use std::{env, sync::Arc};

use adk_core::{
    FnTool, ScriptedModel,
    code::{CodeExecutor, ExecutionContext, ExecutionLanguage, ExecutionRequest, ExecutionStatus},
    tool::Journal,
};
use adk_monty::{HostFunction, MontyExecutorBuilder, Worker};
use adk_runner::Agent;
use adk_session::SqliteStore;
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

fn main() -> Result<()> {
    adk_monty::run_worker_if_requested();
    let case = env::args().nth(1).context("give a case")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match env::args().nth(2) {
        Some(file) => runtime.block_on(stored(&case, &file)),
        None => runtime.block_on(run(&case, None)),
    }
}

async fn run(case: &str, journal: Option<Arc<dyn Journal>>) -> Result<()> {
    let double = HostFunction::new("double", "Doubles a number.", &["n"], |given| async move {
        given["n"].as_i64().map(|n| json!(2 * n)).ok_or("give a number".into())
    });
    let builder = MontyExecutorBuilder::new().worker(Worker::current_exe());
    let repl = builder.function(double.read_only()).build_repl()?;
    let mut context = ExecutionContext::default();
    context.journal = journal;
    workload::python::run(case, "await double(i)", async |code| {
        let request = ExecutionRequest::new(ExecutionLanguage::Python, code);
        let result = repl.execute_with(request, context.clone()).await?;
        ensure!(result.status == ExecutionStatus::Success, "{result:?}");
        Ok(result.output)
    })
    .await
}

/// Only a tool's call has a session's journal, so the case runs while one is open.
async fn stored(case: &str, file: &str) -> Result<()> {
    let (lend, mut lent) = tokio::sync::mpsc::unbounded_channel();
    let tool = FnTool::new("lend", "Lends its journal.", move |_: Nothing, call| {
        let _ = lend.send(call.journal().clone());
        std::future::pending::<Result<(), _>>()
    });
    let model = ScriptedModel::new().call("lend", json!({}));
    let agent = Agent::builder(model).tool(tool).store(SqliteStore::open(file).await?).build()?;
    tokio::select! {
        outcome = agent.run("Lend it.").outcome() => bail!("the turn ended early: {outcome:?}"),
        done = async { run(case, Some(lent.recv().await.context("no journal came")?)).await } => done,
    }
}
