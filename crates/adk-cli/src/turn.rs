//! `adk run` and `adk resume`: one run, from the first event to the exit status.

use std::io::{self, IsTerminal};

use adk_core::{Outcome, SessionKey, Status, event::Wait};
use adk_runner::{Input, Resume, Run, Session};
use futures_util::stream;

use crate::{
    args, config,
    failure::{Exit, Failure},
    files,
    follow::{Ending, follow, sleep_until},
    show::{
        terminal::{self, Tone},
        waits,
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
    if let Some(name) = args.workflow {
        input = input.workflow(name);
    }
    if args.keep_waiting {
        input = input.keep_waiting(true);
    }
    once(setup, setup.store().await?, args.wait, |session| session.run(input)).await
}

pub(crate) async fn resume(setup: &Setup, args: args::Resume) -> Result<Exit, Failure> {
    if setup.flags.session.is_none() {
        return Err(Failure::usage(
            "name the session with --session; `adk sessions list` has them",
        ));
    }
    let only_withdraws = args.answers.only_withdraws();
    let (resume, store) = (args.answers.into_resume()?, setup.existing_store().await?);
    if !only_withdraws {
        return once(setup, store, args.wait, |session| session.resume(resume)).await;
    }
    let recorded = async {
        setup.session(&setup.agent(Some(&store)).await?).record(resume).await?;
        terminal::note(Tone::Plain, "Withdrawn. Its next call waits for approval.");
        Ok(Exit::Completed)
    };
    let recorded = recorded.await;
    store.close().await;
    recorded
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
    waits: bool,
    start: impl FnOnce(&Session) -> Run,
) -> Result<Exit, Failure> {
    let ended = async {
        let session = setup.session(&setup.agent(Some(&store)).await?);
        files::prepare(setup, session.key())?;
        let mut run = start(&session);
        loop {
            let ending =
                follow(setup, &store, &session, run, stream::empty(), &mut String::new()).await?;
            match ending.wakes_at().filter(|_| waits) {
                Some(due_ms) if sleep_until(due_ms).await? => run = session.resume(Resume::new()),
                _ => return Ok(explain(setup, &session, ending)),
            }
        }
    };
    let ended = ended.await;
    store.close().await;
    ended
}

/// Says why a run did not complete, and what to type next.
pub(crate) fn explain(setup: &Setup, session: &Session, ending: Ending) -> Exit {
    let resume = resume_command(setup, session.key());
    for request in ending.waiting() {
        terminal::note(Tone::Warning, &format!("Waiting for {}", waits::request(request)));
    }
    for request in ending.pending() {
        let request = waits::request(request);
        terminal::note(Tone::Warning, &format!("An earlier turn still waits for {request}"));
    }
    for flags in next_steps(&ending) {
        terminal::note(Tone::Plain, &format!("To go on: {resume}{flags}"));
    }
    let exit = report(ending, &format!("{resume} --settle"));
    if exit == Exit::Cancelled {
        terminal::note(Tone::Plain, &format!("To go on where it stopped: {resume}"));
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
