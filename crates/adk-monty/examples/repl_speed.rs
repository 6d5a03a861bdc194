//! Measures the worker REPL, with its journal in memory. Run it with `--release`.
//!
//! The mean includes the checkpoints that fall due on the way, and the median does not.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use adk_core::code::{CodeExecutor, ExecutionLanguage, ExecutionRequest, ExecutionStatus};
use adk_monty::{HostFunction, MontyExecutorBuilder, MontyReplExecutor, Worker};

const STATE: &str = "data = [str(n).zfill(90) for n in range(100_000)]";
const CALLS: &str = "for n in range(10): await echo(n)";

fn main() -> Result<(), Box<dyn Error>> {
    adk_monty::run_worker_if_requested();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure())
}

async fn measure() -> Result<(), Box<dyn Error>> {
    let echo = HostFunction::new("echo", "", &["n"], |arguments| async { Ok(arguments) });
    let builder =
        MontyExecutorBuilder::new().worker(Worker::current_exe()).function(echo.read_only());

    let mut cold = Vec::new();
    for _ in 0..100 {
        let repl = builder.clone().build_repl()?;
        cold.push(time(&repl, "1 + 1").await?);
        repl.stop().await?;
    }
    report("cold session to first result", cold);

    for (name, setup, code, rounds) in [
        ("x + 1, empty session", "pass", "x + 1", 5000),
        ("x + 1, 9 MB of state", STATE, "x + 1", 5000),
        ("10 host calls, 9 MB of state", STATE, CALLS, 1000),
    ] {
        let repl = builder.clone().build_repl()?;
        time(&repl, &format!("x = 41\n{setup}")).await?;
        let mut times = Vec::new();
        for _ in 0..rounds {
            times.push(time(&repl, code).await?);
        }
        report(name, times);
    }
    Ok(())
}

async fn time(repl: &MontyReplExecutor, code: &str) -> Result<Duration, Box<dyn Error>> {
    let start = Instant::now();
    let result = repl.execute(ExecutionRequest::new(ExecutionLanguage::Python, code)).await?;
    match result.status {
        ExecutionStatus::Success => Ok(start.elapsed()),
        _ => Err(format!("{code}: {result:?}").into()),
    }
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let mean = times.iter().sum::<Duration>() / times.len() as u32;
    println!("{name:<30} median {:>9.1?}  mean {mean:>9.1?}", times[times.len() / 2]);
}
