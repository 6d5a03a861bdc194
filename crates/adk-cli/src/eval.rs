//! `adk eval`: runs a suite's trials and prints how they went.

use std::path::{Path, PathBuf};

use adk_runner::{
    RunError,
    trial::{Suite, Trial},
};

use crate::{
    config,
    failure::{Exit, Failure},
    show::{style::Tone, terminal},
    wiring::Setup,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Eval {
    /// A TOML or JSON file of cases
    suite: PathBuf,
    /// How often to run each case [default: what the suite says, or 1]
    #[arg(long, value_name = "N")]
    repetitions: Option<u32>,
}

pub(crate) async fn eval(setup: &Setup, args: Eval) -> Result<Exit, Failure> {
    let mut suite: Suite = config::file::load(&config::resolve(Path::new(""), &args.suite))?;
    if let Some(repetitions) = args.repetitions {
        suite = suite.repetitions(repetitions);
    }
    let agent = setup.agent(None).await?;
    let progress = if setup.flags.json { |trial: &Trial| terminal::json(trial) } else { announce };
    let trials = (suite.run(&agent, progress).await).map_err(|error| match error {
        RunError::Input(why) => Failure::usage(format!("{}: {why}", args.suite.display())),
        error => Failure::failed(error),
    })?;
    if !setup.flags.json {
        summarise(&trials);
    }
    Ok(if trials.iter().all(Trial::passed) { Exit::Completed } else { Exit::Failed })
}

fn announce(trial: &Trial) {
    let (tone, verdict) = match &trial.error {
        Some(_) => (Tone::Error, "error"),
        None if trial.passed() => (Tone::Quiet, "pass"),
        None => (Tone::Warning, "FAIL"),
    };
    terminal::note(tone, &terminal::one_line(&format!("{verdict}: {}", trial.case)));
}

fn summarise(trials: &[Trial]) {
    let passed = |trials: &[Trial]| {
        format!("{}/{}", trials.iter().filter(|trial| trial.passed()).count(), trials.len())
    };
    let label = |trial: &Trial, text: &str| match &trial.instruction {
        Some(instruction) => format!("{text} [{instruction}]"),
        None => text.into(),
    };
    let mut rows = vec![["CASE", "PASSED", "TOKENS", "SECONDS", "FIRST PROBLEM"].map(Into::into)];
    for same in trials.chunk_by(|a, b| (&a.case, &a.instruction) == (&b.case, &b.instruction)) {
        let mean = |of: fn(&Trial) -> u64| same.iter().map(of).sum::<u64>() / same.len() as u64;
        let mut problems = same.iter().flat_map(|trial| trial.error.iter().chain(&trial.failures));
        rows.push([
            label(&same[0], &same[0].case),
            passed(same),
            mean(|trial| trial.usage.total()).to_string(),
            format!("{:.1}", mean(|trial| trial.duration_ms) as f64 / 1e3),
            problems.next().cloned().unwrap_or_default(),
        ]);
    }
    terminal::table(&rows);
    for same in trials.chunk_by(|a, b| a.instruction == b.instruction) {
        terminal::line(Tone::Strong, &label(&same[0], &format!("{} trials passed", passed(same))));
    }
}
