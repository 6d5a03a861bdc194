//! Whole turns that ask the CPython REPL for `df.shape`: `cpython COLUMNS PYTHON DATABASE`.

use std::{env, time::Instant};

use adk_code::CodeToolset;
use adk_core::ScriptedModel;
use adk_runner::Agent;
use adk_sandbox::BubblewrapExecutor;
use adk_session::SqliteStore;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use workload::ms;

const REPEATS: u32 = 50;

const NUMBERS: &str = "df = pd.DataFrame(random.random((625_000, 10)))";
const MIXED: &str = "n = 500_000
df = pd.DataFrame({
    'day': pd.date_range('2020-01-01', periods=n, freq='min'),
    'customer': [f'customer-{i:06}' for i in range(n)],
    'count': random.integers(1, 100, n), 'price': random.random(n), 'tax': random.random(n)})";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, columns, python, database] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("give the columns, a Python with pandas, and a database");
    };
    let (frame, shape) = match &**columns {
        "numbers" => (NUMBERS, json!([625_000, 10])),
        "mixed" => (MIXED, json!([500_000, 5])),
        _ => bail!("there are no columns {columns:?}"),
    };
    let make = format!(
        "import numpy as np, pandas as pd\nrandom = np.random.default_rng(1)\n{frame}\n\
         assert df.memory_usage(deep=True).sum() >= 50e6\ndf.shape"
    );
    let snippets = [&*make].into_iter().chain(["df.shape"; REPEATS as usize + 1]);
    let model = snippets.fold(ScriptedModel::new(), |model, code| {
        model.call("execute_code", json!({"code": code})).say("Done.")
    });
    let agent = async || {
        let repl = BubblewrapExecutor::builder().interpreter("python", python);
        let code = CodeToolset::builder(repl.build_repl_factory()?).build()?;
        let store = SqliteStore::open(database).await?;
        anyhow::Ok(Agent::builder(model.clone()).toolset(code).store(store).build()?)
    };
    let turn = async |agent: &Agent| {
        let began = Instant::now();
        agent.session("s").run("Go.").await?;
        let time = ms(began.elapsed());
        let result = last_result(&model).context("the model got no result")?;
        ensure!(result == json!({"status": "success", "result": shape}), "{result}");
        Ok(time)
    };

    let first = agent().await?;
    turn(&first).await?;
    let mut total = 0.0;
    for _ in 0..REPEATS {
        total += turn(&first).await?;
    }
    drop(first);
    let reload = turn(&agent().await?).await?;
    println!("{}", json!({"time": total / f64::from(REPEATS), "reload": reload}));
    Ok(())
}

fn last_result(model: &ScriptedModel) -> Option<Value> {
    let request = model.requests().pop()?;
    Some(request.messages.last()?.results().last()?.content.clone())
}
