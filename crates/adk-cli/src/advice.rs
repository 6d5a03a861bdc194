//! Says how a run ended, and what to type next.

use std::path::Path;

use adk_core::{Outcome, Reason, SessionKey, Status, event::Wait};
use clap::ValueEnum;

use crate::{
    failure::{Exit, Failure},
    follow::Ending,
    show::{style::Tone, terminal, waits},
    wiring::Setup,
};

/// The message with which a turn that ran out of its budget goes on.
pub(crate) const CONTINUE: &str = "Continue";

/// Says why a run did not complete, and what to type next.
pub(crate) fn explain(setup: &Setup, key: &SessionKey, ending: Ending) -> Exit {
    let (resume, ran_out) = (command("resume", setup, key), ending.ran_out());
    let waiting = ending.waiting().iter().map(|request| ("Waiting for", request));
    let pending = ending.pending().iter().map(|it| ("An earlier turn still waits for", it));
    for (words, request) in waiting.chain(pending) {
        terminal::note(Tone::Warning, &format!("{words} {}", waits::heading(request)));
        terminal::show(&waits::details(request));
    }
    for flags in next_steps(&ending) {
        terminal::note(Tone::Plain, &format!("To go on: {resume}{flags}"));
    }
    let can_be_tried_again = ending.can_be_tried_again();
    let exit = report(ending, &format!("{resume} --settle"));
    if exit == Exit::Cancelled {
        terminal::note(Tone::Plain, &format!("To go on where it stopped: {resume}"));
    } else if can_be_tried_again {
        terminal::note(Tone::Plain, &format!("To try again: {resume}"));
    } else if ran_out {
        let run = command("run", setup, key);
        terminal::note(Tone::Plain, &format!("To go on in a new turn: {run} {CONTINUE}"));
    }
    exit
}

/// Returns the flags of `adk resume` that would end each kind of wait.
fn next_steps(ending: &Ending) -> Vec<String> {
    let requests = || ending.waiting().iter().chain(ending.pending());
    let approvals: Vec<_> = requests().filter(|it| it.waits_for == Wait::Approval).collect();
    let mut steps = Vec::new();
    if let Some(list) = approvals.iter().find(|request| waits::is_rehearsal(request)) {
        steps.push(format!(" --approve '{}'   (or --deny)", list.call.id));
    } else if let [first, rest @ ..] = &approvals[..] {
        let call = if rest.is_empty() { &first.call.id } else { "all" };
        let rehearse = if waits::is_in_a_script(first) { ", or --rehearse" } else { "" };
        steps.push(format!(" --approve {call}   (or --deny{rehearse})"));
    }
    for request in requests().filter(|request| request.waits_for == Wait::Answer) {
        steps.push(format!(" --answer {}=ANSWER   (or --deny)", request.call.id));
    }
    if ending.waiting().iter().any(|request| request.waits_for == Wait::Job) {
        steps.push("   (once the result has come; `adk serve` takes it, and goes on)".into());
    } else if ending.wakes_at().is_some() {
        steps.push(" --wait   (`adk serve` goes on by itself)".into());
    }
    steps
}

/// Says why a run ended, and gives the `settle` command for each doubt.
pub(crate) fn report(ending: Ending, settle: &str) -> Exit {
    // A run that is held up by an earlier run's doubt has no event of that call.
    let mut doubts: Vec<String> = ending.summary.in_doubt().into_iter().map(Into::into).collect();
    if let Ok(outcome) = &ending.outcome
        && outcome.status == Status::Waiting
        && doubts.is_empty()
    {
        doubts.extend(outcome.uncertain.iter().cloned());
    }
    let exit = ending.outcome.map_or_else(Failure::report, |outcome| report_outcome(&outcome));
    let exit = match ending.saved.map_err(Failure::report) {
        Err(failed) if exit == Exit::Completed => failed,
        _ => exit,
    };
    for call in doubts {
        let advice = format!("Once you know: {settle} {call}=happened   (or =not-happened)");
        terminal::note(Tone::Plain, &advice);
    }
    exit
}

fn report_outcome(outcome: &Outcome) -> Exit {
    let detail = terminal::one_line(&outcome.detail);
    match outcome.status {
        Status::Waiting if outcome.waiting.is_empty() && !outcome.uncertain.is_empty() => {
            terminal::say(Tone::Warning, "The workflow waits to hear whether a call took effect.");
        }
        Status::Completed | Status::Waiting => {}
        Status::Failed if outcome.reason == Some(Reason::StepBudget) => {
            terminal::say(Tone::Error, &format!("error: {detail}; --max-steps N allows more"));
        }
        Status::Failed => terminal::say(Tone::Error, &format!("error: {detail}")),
        status => terminal::say(Tone::Warning, &format!("{status}: {detail}")),
    }
    outcome.status.into()
}

/// Returns the command that goes on with this session. A URL that may hold a secret is left out.
pub(crate) fn command(verb: &str, setup: &Setup, key: &SessionKey) -> String {
    let flags = &setup.flags;
    let path = |path: &Path| path.display().to_string();
    let given = [
        ("session", Some(key.id.clone())),
        ("config", flags.config.as_deref().map(path)),
        ("instruction", flags.instruction.clone()),
        ("instruction-file", flags.instruction_file.as_deref().map(path)),
        ("schema", flags.schema.as_deref().map(path)),
        ("max-steps", flags.max_steps.map(|steps| steps.to_string())),
        ("executor", flags.executor.map(name_of)),
        ("db", flags.db.clone()),
        ("out", flags.out.as_deref().map(path)),
        ("app", flags.app.clone()),
        ("user", flags.user.clone()),
        ("client", flags.client.map(name_of)),
        ("base-url", flags.base_url.clone()),
        ("model", flags.model.clone()),
        ("temperature", flags.temperature.map(|value| value.to_string())),
    ];
    let servers = flags.mcp_config.iter().map(|file| ("mcp-config", Some(path(file))));
    let mounts = flags.mounts.iter().map(|mount| ("mount", Some(mount.clone())));
    let words = given.into_iter().chain(servers).chain(mounts).filter_map(|(flag, value)| {
        let value = value?;
        let plain = |c: char| c.is_alphanumeric() || "/._:-".contains(c);
        let is_url = matches!(flag, "db" | "base-url") && value.contains("://");
        Some(match value {
            _ if is_url && value.contains(['@', '?']) => format!(" --{flag} …"),
            _ if flag == "db" && value.contains("password") => format!(" --{flag} …"),
            _ if !value.is_empty() && value.chars().all(plain) && !value.starts_with('-') => {
                format!(" --{flag} {value}")
            }
            _ => format!(" --{flag}='{}'", value.replace('\'', r"'\''")),
        })
    });
    format!("adk {verb}{}", words.collect::<String>())
}

/// Returns a value as its flag and its key spell it.
pub(crate) fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
