//! The `adk` command: configuration, wiring and presentation. The logic is in the libraries.

mod answers;
mod args;
mod chat;
mod config;
mod doctor;
mod eval;
mod failure;
mod files;
mod follow;
mod fork;
mod list;
mod logging;
mod mcp;
mod prune;
mod search;
mod serve;
mod sessions;
mod show;
mod signals;
#[cfg(feature = "otlp")]
mod telemetry;
mod turn;
mod wiring;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::{
    args::{Cli, Command},
    failure::{Exit, Failure},
    show::terminal,
    wiring::Setup,
};

fn main() -> ExitCode {
    adk_code::run_worker_if_requested();

    let cli = Cli::parse();
    let mut runtime = match cli.command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let ended = runtime
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format!("cannot start the runtime: {error}")))
        .and_then(|runtime| {
            let ended = runtime.block_on(execute(cli));
            // A thread that waits for a line or for a stuck tool must not keep the process alive.
            runtime.shutdown_background();
            ended
        });
    #[cfg(feature = "otlp")]
    telemetry::finish();
    let exit = ended.and_then(|exit| terminal::check_output().map(|()| exit));
    ExitCode::from(exit.unwrap_or_else(|failure| failure.report()) as u8)
}

async fn execute(Cli { shared, command }: Cli) -> Result<Exit, Failure> {
    logging::start(shared.verbose);
    let setup = || Setup::load(&shared);
    match command {
        Command::Run(run) => turn::run(&setup()?, run).await,
        Command::Chat(attached) => chat::chat(&setup()?, attached).await,
        Command::Resume(resume) => turn::resume(&setup()?, resume).await,
        Command::Sessions(command) => sessions::execute(&setup()?, command).await,
        Command::Eval(eval) => eval::eval(&setup()?, eval).await,
        Command::Serve(flags) => serve::serve(&setup()?, flags).await,
        Command::Mcp(command) => mcp::execute(&setup()?, command).await,
        Command::Doctor => Ok(doctor::examine(&shared).await),
        Command::Init { file } => config::write_starter(file.or(shared.config)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "adk", &mut script);
            terminal::out(&String::from_utf8_lossy(&script));
            Ok(Exit::Completed)
        }
    }
}
