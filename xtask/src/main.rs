//! The project's own checks. This links none of the project's crates, so that it builds quickly.

mod bench;
mod browser;
mod cargo;
mod ci;
mod conformance;
mod deny;
mod edges;
mod postgres;
mod programs;
mod python_cases;
mod real_model;
mod replicas;
mod streams;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure speed and memory beside a floor and other kits
    Bench(bench::Options),
    /// Lint and type-check the benchmark's programs
    LintBench,
    /// Run every check and every test, installing what they need
    Ci,
    /// Replay recorded and odd streams through the model routes
    Conformance {
        /// The folder of shared material, absolute or from the workspace's root
        shared: std::path::PathBuf,
    },
    /// Kill `adk` at random instants, and check that nothing is repeated or lost
    Crash {
        /// How many times to kill it
        #[arg(long, default_value_t = 1_000)]
        rounds: u32,
    },
    /// Replay exchanges recorded from Google ADK's api_server against `adk serve`
    Exchanges {
        /// The folder of shared material, absolute or from the workspace's root
        shared: std::path::PathBuf,
    },
    /// Run 200 sessions on two replicas, while one is killed and PostgreSQL is restarted
    Replicas {
        /// Use an optimised build
        #[arg(long)]
        release: bool,
    },
    /// Hold 1,000 streaming runs on one server, and check its memory
    Streams {
        /// Use an optimised build
        #[arg(long)]
        release: bool,
    },
    /// Lint and type-check the inspector's JavaScript
    LintInspector,
    /// Run hostile Python through the worker, and check that it does no harm
    PythonCases {
        /// The folder of shared material, absolute or from the workspace's root
        shared: std::path::PathBuf,
    },
    /// Run real turns against a llama-server that serves SmolLM2-1.7B-Instruct
    RealModel {
        /// The server's base URL, which ends in /v1
        url: String,
        /// Also check the litellm route, through a LiteLLM proxy in front of that server
        #[arg(long, value_name = "URL")]
        litellm: Option<String>,
    },
}

fn main() -> Result<()> {
    std::env::set_current_dir(cargo::root())?;
    match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::LintBench => bench::lint(),
        Task::Ci => ci::run(),
        Task::Conformance { shared } => conformance::run(&shared),
        Task::Crash { rounds } => ci::crash(rounds),
        Task::Exchanges { shared } => {
            cargo::run(streams::check(false)?.arg("exchanges").arg(shared))
        }
        Task::Replicas { release } => replicas::run(release),
        Task::Streams { release } => streams::run(release),
        Task::LintInspector => browser::lint(),
        Task::PythonCases { shared } => python_cases::run(&shared),
        Task::RealModel { url, litellm } => real_model::run(&url, litellm),
    }
}
