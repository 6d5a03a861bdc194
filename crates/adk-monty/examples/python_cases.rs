//! Runs a file of hostile snippets through a worker, and checks that none does harm.
//!
//! The file is a JSON array of cases with a `name` and `code`. A case may end with any error, or
//! with the `value` that it states. `cargo xtask python-cases` runs this.

use std::{
    env,
    error::Error,
    fs,
    time::{Duration, Instant},
};

use adk_core::code::{CodeExecutor, ExecutionLanguage, ExecutionRequest, ExecutionStatus};
use adk_monty::{MontyExecutorBuilder, Worker};
use serde_json::Value;

const LIMIT: Duration = Duration::from_secs(3);
const MAX_GROWTH_KIB: u64 = 16 << 10;

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    code: String,
    value: Option<Value>,
}

fn main() -> Result<(), Box<dyn Error>> {
    adk_monty::run_worker_if_requested();
    let path = env::args().nth(1).ok_or("usage: python_cases FILE")?;
    let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let cases: Vec<Case> = serde_json::from_str(&text)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(check(&cases))
}

async fn check(cases: &[Case]) -> Result<(), Box<dyn Error>> {
    let repl = MontyExecutorBuilder::new().worker(Worker::current_exe()).build_repl()?;
    let python = |code: &str| {
        let request = ExecutionRequest::new(ExecutionLanguage::Python, code);
        repl.execute(request.with_policy(repl.granted_policy().with_timeout(LIMIT)))
    };
    python("x = 41").await?;
    let (baseline, mut passed) = (peak_kib()?, 0);
    for case in cases {
        let start = Instant::now();
        let result = python(&case.code).await?;
        let (time, growth) = (start.elapsed(), peak_kib()? - baseline);
        let faults = [
            (time > LIMIT + Duration::from_secs(1), "it ended late"),
            (growth > MAX_GROWTH_KIB, "the host's memory grew"),
            (result.status == ExecutionStatus::Timeout && time < LIMIT, "it had time left"),
            (
                result.status == ExecutionStatus::Success && result.output != case.value,
                "wrong value",
            ),
            (python("x + 1").await?.output != Some(42.into()), "x was lost"),
        ];
        let fault = faults.into_iter().find_map(|(found, fault)| found.then_some(fault));
        passed += usize::from(fault.is_none());
        let (name, status, verdict) =
            (&case.name, format!("{:?}", result.status), fault.unwrap_or("ok"));
        println!(
            "{name:<40} {status:<12} {:>5} ms  host +{growth:<5} KiB  {verdict}",
            time.as_millis()
        );
    }
    println!("{passed} of {} cases passed, with a limit of {LIMIT:?}", cases.len());
    if passed == cases.len() && passed > 0 { Ok(()) } else { Err("the check failed".into()) }
}

fn peak_kib() -> Result<u64, Box<dyn Error>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.ok_or("the kernel reports no peak memory")?.trim().parse()?)
}
