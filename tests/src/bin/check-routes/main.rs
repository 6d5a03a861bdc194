//! Checks of the model routes that need outside material: recorded streams, or real servers.

mod live;
mod parity;
mod streams;

use std::{path::Path, process::ExitCode};

const USAGE: &str = "usage: check-routes conformance DATA_DIR
       check-routes live LLAMA_URL [LITELLM_URL]

`live` reads the model's name from ADK_MODEL (smollm2) and the proxy's key from LITELLM_API_KEY.";

type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let checked = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["conformance", data] => conformance(Path::new(data)).await,
        ["live", llama] => live::run(llama, None).await,
        ["live", llama, litellm] => live::run(llama, Some(litellm)).await,
        _ => Err(USAGE.into()),
    };
    checked.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn conformance(data: &Path) -> Checked {
    let mut results = streams::run(data).await?;
    results.push(parity::run(&data.join("google-adk/litellm-requests.json")).await?);
    for Tally { name, cases, failures } in &results {
        println!("{name}: {} of {cases} pass", cases - failures.len());
        failures.iter().for_each(|failure| println!("  {failure}"));
    }
    let passed = results.iter().all(|tally| tally.cases > 0 && tally.failures.is_empty());
    ensure(passed, "the conformance run failed")
}

/// The results of one group of cases.
struct Tally {
    name: String,
    cases: usize,
    failures: Vec<String>,
}

impl Tally {
    fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), cases: 0, failures: Vec::new() }
    }

    fn record(&mut self, case: &str, checked: Checked) {
        self.cases += 1;
        self.failures.extend(checked.err().map(|error| format!("{case}: {error}")));
    }
}

fn ensure(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into().into()) }
}

fn read(path: &Path) -> Checked<Vec<u8>> {
    Ok(std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

fn read_json(path: &Path) -> Checked<serde_json::Value> {
    let parsed = serde_json::from_slice(&read(path)?);
    Ok(parsed.map_err(|error| format!("{} is not JSON: {error}", path.display()))?)
}

fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
