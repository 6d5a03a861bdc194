//! `adk run` and `adk resume`: one run, from the first event to the exit status.

use std::io::{self, IsTerminal};

use adk_core::{Outcome, SessionKey, Status};
use adk_runner::{Input, Resume, Run, Session};
use futures_util::stream;

use crate::{
    args, config,
    failure::{Exit, Failure},
    files,
    follow::{Ending, follow},
    show::{
        describe::{self, Detail},
        terminal::{self, Tone},
    },
    wiring::{Setup, Store},
};

const PROMPT_LIMIT_MIB: u64 = 32;

pub(crate) async fn run(setup: &Setup, args: args::Run) -> Result<Exit, Failure> {
    let prompt = match &args.prompt[..] {
        [dash] if dash == "-" => read_prompt()?,
        [words @ .., dash] if dash == "-" => format!("{}\n\n{}", words.join(" "), read_part()?),
        [dash, words @ ..] if dash == "-" => format!("{}\n\n{}", read_part()?, words.join(" ")),
        words => words.join(" "),
    };
    if prompt.trim().is_empty() {
        let example = "adk run \"What is 17 to the power of 9?\"";
        return Err(Failure::usage(format!("the prompt is empty; ask something, as in {example}")));
    }
    if args.key.is_some() && setup.flags.session.is_none() {
        return Err(Failure::usage("--key belongs to a session; name one with --session"));
    }
    let mut input = args.key.into_iter().fold(Input::new(prompt), Input::key);
    for path in &args.attached.files {
        input = input.file(files::attachment(path)?);
    }
    once(setup, setup.store().await?, |session| session.run(input)).await
}

pub(crate) async fn resume(setup: &Setup, args: args::Resume) -> Result<Exit, Failure> {
    if setup.flags.session.is_none() {
        return Err(Failure::usage(
            "name the session with --session; `adk sessions list` has them",
        ));
    }
    let all = |calls: &[String]| calls.iter().any(|call| call == "all");
    if all(&args.approve) && all(&args.deny) {
        return Err(Failure::usage("`all` cannot be both approved and denied"));
    }
    let mut resume = Resume::new();
    for call in args.approve {
        resume = if call == "all" { resume.approve_all() } else { resume.approve(call) };
    }
    for call in args.deny {
        resume = if call == "all" { resume.deny_all() } else { resume.deny(call) };
    }
    resume = args.settle.into_iter().fold(resume, |all, (call, did)| all.settle(call, did));
    once(setup, setup.existing_store().await?, |session| session.resume(resume)).await
}

fn read_prompt() -> Result<String, Failure> {
    if io::stdin().is_terminal() {
        terminal::note(Tone::Quiet, "Type the prompt, and end it with Ctrl-D.");
    }
    let text = config::text::read(io::stdin(), PROMPT_LIMIT_MIB)
        .map_err(|error| Failure::usage(format!("cannot read the prompt: {error}")))?;
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

/// Reads what the other words are about. Nothing at all usually means that a piped command failed.
fn read_part() -> Result<String, Failure> {
    let text = Some(read_prompt()?).filter(|text| !text.trim().is_empty());
    text.ok_or(Failure::usage("`-` stands for standard input, which is empty"))
}

async fn once(
    setup: &Setup,
    store: Store,
    start: impl FnOnce(&Session) -> Run,
) -> Result<Exit, Failure> {
    let ended = async {
        let session = setup.session(&setup.agent(Some(&store)).await?);
        files::prepare(setup, session.key())?;
        let ending =
            follow(setup, &store, &session, start(&session), stream::empty(), &mut String::new())
                .await?;
        Ok(explain(setup, &session, ending))
    };
    let ended = ended.await;
    store.close().await;
    ended
}

/// Says why a run did not complete, and what to type next.
pub(crate) fn explain(setup: &Setup, session: &Session, ending: Ending) -> Exit {
    let resume = resume_command(setup, session.key());
    let waiting = ending.waiting();
    for request in waiting {
        let (call, reason) = (describe::call(&request.call, Detail::Whole), &request.reason);
        let reason = terminal::one_line(reason);
        terminal::note(Tone::Warning, &format!("Waiting for approval ({reason}): {call}"));
    }
    if let [first, rest @ ..] = waiting {
        let call = if rest.is_empty() { &first.call.id } else { "all" };
        terminal::note(Tone::Plain, &format!("To go on: {resume} --approve {call}   (or --deny)"));
    }
    let exit = report(ending, &format!("{resume} --settle"));
    if exit == Exit::Cancelled {
        terminal::note(Tone::Plain, &format!("To go on where it stopped: {resume}"));
    }
    exit
}

/// Says why a run ended, and gives the `settle` command for each doubt.
pub(crate) fn report(ending: Ending, settle: &str) -> Exit {
    let exit = ending.outcome.map_or_else(Failure::report, |outcome| report_outcome(&outcome));
    let exit = match ending.saved.map_err(Failure::report) {
        Err(failed) if exit == Exit::Completed => failed,
        _ => exit,
    };
    for call in ending.summary.in_doubt() {
        let advice = format!("Once you know: {settle} {call}=happened   (or =not-happened)");
        terminal::note(Tone::Plain, &advice);
    }
    exit
}

fn report_outcome(outcome: &Outcome) -> Exit {
    let detail = terminal::one_line(&outcome.detail);
    match outcome.status {
        Status::Completed | Status::Waiting => {}
        Status::Failed => terminal::note(Tone::Error, &format!("error: {detail}")),
        status => terminal::note(Tone::Warning, &format!("{status}: {detail}")),
    }
    outcome.status.into()
}

/// Returns the command that resumes this session. A URL that may hold a secret is left out.
fn resume_command(setup: &Setup, key: &SessionKey) -> String {
    let flags = &setup.flags;
    let client = flags.client.map(|client| format!("{client:?}").to_lowercase());
    let given = [
        ("session", Some(key.id.clone())),
        ("config", flags.config.as_ref().map(|path| path.display().to_string())),
        (
            "instruction-file",
            flags.instruction_file.as_ref().map(|path| path.display().to_string()),
        ),
        ("db", flags.db.clone()),
        ("out", flags.out.as_ref().map(|path| path.display().to_string())),
        ("app", flags.app.clone()),
        ("user", flags.user.clone()),
        ("client", client),
        ("base-url", flags.base_url.clone()),
        ("model", flags.model.clone()),
    ];
    let servers =
        flags.mcp_config.iter().map(|path| ("mcp-config", Some(path.display().to_string())));
    let words = given.into_iter().chain(servers).filter_map(|(flag, value)| {
        let value = value?;
        let plain = |c: char| c.is_alphanumeric() || "/._:-".contains(c);
        Some(match value {
            _ if value.contains("://") && value.contains(['@', '?']) => format!(" --{flag} …"),
            _ if value.chars().all(plain) && !value.starts_with('-') => {
                format!(" --{flag} {value}")
            }
            _ => format!(" --{flag}='{}'", value.replace('\'', r"'\''")),
        })
    });
    format!("adk resume{}", words.collect::<String>())
}
