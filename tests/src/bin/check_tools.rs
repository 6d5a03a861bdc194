//! Measures tool search, and the loading of an OpenAPI file, on outside data.
//!
//! `check_tools search DIR` reads `tools.json` and `queries.csv`. `check_tools openapi FILE` loads
//! the file and starts an agent on it. No request is sent.

use std::{collections::BTreeMap, fs, net::TcpListener, path::Path, time::Instant};

use adk_core::{FnTool, ModelResponse, ScriptedModel};
use adk_openapi::OpenApiToolset;
use adk_runner::{Agent, AgentBuilder};
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

const LEAST_IN_TOP_FIVE: f64 = 0.62;
/// The targets for a file of 2 MB.
const MOST_MS: f64 = 200.0;
const MOST_MB: f64 = 60.0;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [check, folder] if check == "search" => search(Path::new(folder)).await,
        [check, file] if check == "openapi" => openapi(Path::new(file)).await,
        _ => bail!("usage: check_tools search DIR, or check_tools openapi FILE"),
    }
}

/// Starts an agent whose model searches for the user's words, and answers with what it found.
fn searcher() -> AgentBuilder {
    Agent::builder(ScriptedModel::from_fn(|request| {
        let result = request.messages.iter().flat_map(|message| message.results()).next();
        let query = json!({"query": request.messages[0].text()});
        Ok(match result {
            Some(result) => ModelResponse::text(result.text()),
            None => ModelResponse::calls([("search_tools", query)]),
        })
    }))
}

async fn search(folder: &Path) -> Result<()> {
    let tools = fs::read(folder.join("tools.json")).context("cannot read tools.json")?;
    let tools: BTreeMap<String, String> = serde_json::from_slice(&tools)?;
    let mut agent = searcher();
    for (name, description) in &tools {
        agent = agent.tool(FnTool::new(name, description, |(), _| async { Ok(()) }).deferred());
    }
    let agent = agent.build()?;

    let (mut queries, mut first, mut top_five) = (0.0, 0.0, 0.0);
    for row in csv::Reader::from_path(folder.join("queries.csv"))?.deserialize() {
        let (query, right): (String, String) = row?;
        let right = format!("{}(", right.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let found = agent.run(query).await?.text;
        let mut hits = found.lines().filter_map(|line| line.strip_prefix("async def "));
        let place = hits.position(|hit| hit.trim_start_matches('_').starts_with(&right));
        queries += 1.0;
        first += f64::from(place == Some(0));
        top_five += f64::from(place.is_some_and(|place| place < 5));
    }
    println!(
        "{} tools, {queries} queries: the right tool is first for {:.1}%, and in the top five for {:.1}%",
        tools.len(),
        100.0 * first / queries,
        100.0 * top_five / queries
    );
    ensure!(top_five / queries >= LEAST_IN_TOP_FIVE, "that is below the target");
    Ok(())
}

async fn openapi(file: &Path) -> Result<()> {
    let unused = TcpListener::bind("127.0.0.1:0")?;
    let began = Instant::now();
    let elapsed_ms = || began.elapsed().as_secs_f64() * 1e3;
    let api = OpenApiToolset::file("api", file).deferred(true);
    let api = api.base_url(format!("http://{}", unused.local_addr()?)).load().await?;
    let (operations, loaded_ms) = (api.list().len(), elapsed_ms());
    let found = searcher().toolset(api).build()?.run("create").await?.text;
    let searched_ms = elapsed_ms();

    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let peak_mb = peak.context("the peak of memory is unknown")?.trim().parse::<f64>()? * 1024e-6;
    println!(
        "{operations} operations: loaded in {loaded_ms:.0} ms, first search answered at \
         {searched_ms:.0} ms with {} bytes, peak memory {peak_mb:.0} MB",
        found.len()
    );
    let is_small = fs::metadata(file)?.len() <= 2 << 20;
    ensure!(!is_small || (searched_ms < MOST_MS && peak_mb < MOST_MB), "that misses the target");
    Ok(())
}
