//! The `adk` command: configuration, wiring and presentation. The logic is in the libraries.

mod advice;
mod answers;
mod args;
mod chat;
mod config;
mod doctor;
mod eval;
mod failure;
mod files;
mod follow;
mod init;
mod logging;
mod mcp;
mod prompt;
mod serve;
mod sessions;
mod show;
mod signals;
#[cfg(feature = "otlp")]
mod telemetry;
mod transcript;
mod turn;
mod wiring;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, parser::ValueSource};

use crate::{
    args::{Cli, Command},
    failure::{Exit, Failure},
    show::terminal,
    wiring::Setup,
};

fn main() -> ExitCode {
    adk_code::run_worker_if_requested();

    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut runtime = match cli.command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let ended = runtime
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format!("cannot start the runtime: {error}")))
        .and_then(|runtime| {
            let ended = runtime.block_on(execute(cli, &matches));
            // A thread that waits for a line or for a stuck tool must not keep the process alive.
            runtime.shutdown_background();
            ended
        });
    #[cfg(feature = "otlp")]
    telemetry::finish();
    let exit = ended.and_then(|exit| terminal::check_output().map(|()| exit));
    ExitCode::from(exit.unwrap_or_else(|failure| failure.report()) as u8)
}

async fn execute(Cli { flags, command }: Cli, matches: &ArgMatches) -> Result<Exit, Failure> {
    logging::start(flags.verbose);
    let is_typed = |flag: &str| matches.value_source(flag) == Some(ValueSource::CommandLine);
    if flags.continues && is_typed("session") {
        return Err(Failure::usage("--continue and --session each name a session; give only one"));
    }
    let setup = async || {
        let mut setup = Setup::load(&flags)?;
        if flags.continues {
            setup.flags.session = Some(sessions::latest_id(&setup).await?);
        }
        Ok::<_, Failure>(setup)
    };
    match command {
        Command::Run(run) => turn::run(&setup().await?, run).await,
        Command::Chat(attached) => chat::chat(setup().await?, attached).await,
        Command::Resume(resume) => turn::resume(&setup().await?, resume).await,
        Command::Sessions(command) => sessions::execute(&setup().await?, command).await,
        Command::Eval(eval) => eval::eval(&setup().await?, eval).await,
        Command::Serve(serve) => serve::serve(&setup().await?, serve).await,
        Command::Mcp(command) => mcp::execute(&setup().await?, command).await,
        Command::Doctor => Ok(doctor::examine(&flags).await),
        Command::Init { file } => init::write(file, &flags, is_typed),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "adk", &mut script);
            terminal::out(&String::from_utf8_lossy(&script));
            Ok(Exit::Completed)
        }
    }
}
