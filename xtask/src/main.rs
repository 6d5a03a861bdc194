//! The project's own checks. This links none of the project's crates, so that it builds quickly.

mod api;
mod bench;
mod cargo;
mod ci;
mod conformance;
mod deny;
mod dist;
mod edges;
mod fuzz;
mod inspector;
mod install;
mod layers;
mod mcp_conformance;
mod postgres;
mod programs;
mod python;
mod python_cases;
mod real_model;
mod released;
mod server;
mod stranger;
mod tools;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rewrite the snapshots of the public API, in api/
    Api,
    /// Measure speed and memory beside a floor and other kits
    Bench(bench::Options),
    /// Run every check and every test, installing what they need
    Ci,
    /// Replay recorded and odd streams through the model routes
    Conformance {
        /// The folder of outside data, absolute or from the workspace's root
        data: std::path::PathBuf,
    },
    /// Kill or terminate `adk` at random instants, and check that nothing is repeated or lost
    Crash {
        /// How many times to do that
        #[arg(long, default_value_t = 1_000)]
        rounds: u32,
    },
    /// Build an archive of the programs and the manual for this platform
    Dist,
    /// Move a file of 100 MB through the command and the server, and check their memory
    Files,
    /// Time what the kit adds before a real model's first token, and count the cached tokens
    FirstToken {
        /// The base URL of a llama-server, as for real-model
        url: String,
    },
    /// Fuzz the project's own parsers
    Fuzz(fuzz::Options),
    /// Replay exchanges recorded from Google ADK's api_server against `adk serve`
    Exchanges {
        /// The folder of outside data, absolute or from the workspace's root
        data: std::path::PathBuf,
    },
    /// Count how often an effect happens in this kit and its peers, if its tool kills the process
    Kill,
    /// Run the official MCP client conformance suite against `adk`
    McpConformance,
    /// Fill a server with pictures and Python state, and check the memory that it keeps
    Memory,
    /// Finish 1,000 detached runs on three replicas that are killed at random
    Orphans,
    /// Run 200 sessions on two replicas, while one is killed and PostgreSQL is restarted
    Replicas,
    /// Time the listing of 1,000 and of 100,000 sessions, in SQLite and in PostgreSQL
    Paging,
    /// Play the runner's simulation many times, with random faults
    Soak {
        /// How many plays
        #[arg(long, default_value_t = 100_000)]
        plays: u64,
        /// The number of the first play. A failure names its own.
        #[arg(long, default_value_t = 0)]
        first: u64,
    },
    /// Measure the processor time of an idle server that has 100,000 sleeping runs
    Sleepers,
    /// Hold 1,000 streaming runs on one server, and check its memory
    Streams,
    /// Lint and type-check the inspector's JavaScript, the Python and the benchmark's programs
    Lint,
    /// Install the committed work outside the clone, as a command and as libraries, and run it
    Stranger {
        /// The base URL of a llama-server, as for real-model
        url: String,
    },
    /// Run hostile Python through the worker, and check that it does no harm
    PythonCases {
        /// The folder of outside data, absolute or from the workspace's root
        data: std::path::PathBuf,
    },
    /// Count how often search_tools has the right tool among its first five
    ToolSearch {
        /// The folder with tools.json and queries.csv, absolute or from the workspace's root
        data: std::path::PathBuf,
    },
    /// Measure the time and the memory that an OpenAPI file takes to load
    Openapi {
        /// The file, absolute or from the workspace's root
        file: std::path::PathBuf,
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
        Task::Api => api::write(&edges::check()?),
        Task::Ci => ci::run(),
        Task::Conformance { data } => conformance::run(&data),
        Task::Crash { rounds } => ci::crash(rounds),
        Task::Exchanges { data } => cargo::run(server::check("exchanges")?.arg(data)),
        Task::Files => cargo::run(&mut server::check("files")?),
        Task::FirstToken { url } => bench::first_token(&url),
        Task::Kill => bench::kill(),
        Task::McpConformance => mcp_conformance::run(),
        Task::Memory => cargo::run(&mut server::check("memory")?),
        Task::Orphans => server::check_with_postgres("orphans"),
        Task::Replicas => server::replicas(),
        Task::Paging => server::paging(),
        Task::Soak { plays, first } => ci::soak(first, plays),
        Task::Sleepers => server::check_with_postgres("sleepers"),
        Task::Streams => cargo::run(&mut server::check("streams")?),
        Task::Lint => inspector::lint().and_then(|()| python::lint()).and_then(|()| bench::lint()),
        Task::Dist => dist::build().map(|archive| println!("{}", archive.display())),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Stranger { url } => stranger::run(&url),
        Task::PythonCases { data } => python_cases::run(&data),
        Task::ToolSearch { data } => tools::search(&data),
        Task::Openapi { file } => tools::openapi(&file),
        Task::RealModel { url, litellm } => real_model::run(&url, litellm),
    }
}
