//! `adk run` and `adk resume`: one run, from the first event to the exit status.

use adk_runner::{Input, Resume, Run, Session};
use futures_util::stream;

use crate::{
    advice, args,
    failure::{Exit, Failure},
    files,
    follow::{Follower, sleep_until},
    prompt::{self, Prompt},
    show::{
        status::{self, STARTING},
        style::Tone,
        terminal,
    },
    wiring::{Setup, Store},
};

pub(crate) async fn run(setup: &Setup, args: args::Run) -> Result<Exit, Failure> {
    let Prompt { text: prompt, file, has_read_input } = Prompt::of(&args.prompt)?;
    if args.key.is_some() && setup.flags.session.is_none() {
        return Err(Failure::usage("--key belongs to a session; name one with --session"));
    }
    if args.workflow.is_some() && setup.flags.schema.is_some() {
        return Err(Failure::usage(
            "a workflow's code makes its result, so --schema cannot go with --workflow",
        ));
    }
    let mut input = Input::new(prompt);
    if let Some(key) = args.key {
        input = input.key(key);
    }
    if let Some(file) = file {
        input = input.file(file);
    }
    for path in &args.attached.files {
        input = input.file(files::attachment(path)?);
    }
    if let Some(name) = args.workflow {
        input = input.workflow(name);
    }
    if args.keep_waiting {
        input = input.keep_waiting(true);
    }
    let is_told = has_read_input || prompt::warn_of_unread_input();
    let ended = once(setup, setup.store().await?, args.wait, |session| session.run(input)).await;
    // The command before the pipe may have been slow.
    if !is_told {
        prompt::warn_of_unread_input();
    }
    ended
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

async fn once(
    setup: &Setup,
    store: Store,
    waits: bool,
    start: impl FnOnce(&Session) -> Run,
) -> Result<Exit, Failure> {
    let ended = async {
        let session = setup.session(&status::during(STARTING, setup.agent(Some(&store))).await?);
        let key = session.key();
        files::prepare(setup, key)?;
        // An id with a typing mistake would otherwise seem to have lost its conversation.
        let is_new = setup.flags.session.is_some() && !store.has(key).await?;
        let name = format!("{}session {}", if is_new { "new " } else { "" }, key.id);
        let (mut run, mut follower) = (start(&session), Follower::new(setup, "Ctrl-C cancels"));
        loop {
            let ending =
                follower.follow(setup, &store, run, stream::empty(), &mut String::new()).await?;
            match ending.wakes_at().filter(|_| waits) {
                Some(due_ms) if sleep_until(due_ms).await? => run = session.resume(Resume::new()),
                _ => {
                    if let Ok(outcome) = &ending.outcome {
                        follower.live.sum_up(Some(&name), outcome);
                    }
                    return Ok(advice::explain(setup, key, ending));
                }
            }
        }
    };
    let ended = ended.await;
    store.close().await;
    ended
}
