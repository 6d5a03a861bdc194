//! `adk chat`: a conversation with line editing, steering and approvals.

mod keys;
mod prompter;
mod questions;

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use adk_core::{File, event::Coverage};
use adk_runner::{Input, Resume, Run, Session};
use rustyline::error::ReadlineError;

use self::{prompter::Prompter, questions::is_for_a_person};
use crate::{
    answers::{self, by_this_user},
    args,
    failure::{Exit, Failure},
    files,
    follow::{follow, sleep_until},
    show::{
        terminal::{self, Tone},
        waits,
    },
    turn,
    wiring::{Setup, Store},
};

const HELP: &str = "\
Type while a turn runs to steer it. Ctrl-C cancels the turn and keeps the session.
  /file PATH                            attach a file to your next message
  /resume                               continue a turn that waits or was interrupted
  /settle CALL=happened|not-happened    say what became of an uncertain call
  /withdraw TOOL                        ask again about a tool that you always allowed
  /exit                                 leave, as Ctrl-D does";

pub(crate) async fn chat(setup: &Setup, attached: args::Attached) -> Result<Exit, Failure> {
    let attached = attached.files.iter().map(|path| files::attachment(path));
    let attached = attached.collect::<Result<_, _>>()?;
    let store = setup.store().await?;
    let ended = async {
        let session = setup.session(&setup.agent(Some(&store)).await?);
        files::prepare(setup, session.key())?;
        let (prompter, draft) = (Prompter::new()?, String::new());
        Chat { setup, store: &store, session, prompter, draft, attached }.converse().await
    };
    let ended = ended.await;
    store.close().await;
    ended
}

struct Chat<'a> {
    setup: &'a Setup,
    store: &'a Store,
    session: Session,
    prompter: Prompter,
    /// What was typed during a turn and could not steer it. The next prompt begins with it.
    draft: String,
    /// The files for the next message.
    attached: Vec<File>,
}

impl Chat<'_> {
    async fn converse(&mut self) -> Result<Exit, Failure> {
        let id = self.session.key().id.clone();
        terminal::note(Tone::Quiet, &format!("Session {id}. /help says more, and Ctrl-D leaves."));
        let (mut last, person) = (Exit::Completed, io::stdin().is_terminal());
        // The next piped line would abandon a turn that waits or was cancelled.
        while person || !matches!(last, Exit::Waiting | Exit::Cancelled) {
            let line = match self.prompter.read("> ", std::mem::take(&mut self.draft)).await {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) => continue,
                Err(_) if self.prompter.was_signalled() => return Ok(Exit::Cancelled),
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(Failure::failed(format!("cannot read a line: {error}"))),
            };
            self.prompter.remember(&line);
            let run = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => continue,
                ["/exit" | "/quit"] => break,
                ["/resume"] => Some(self.session.resume(Resume::new())),
                ["/settle", verdict] => {
                    answers::settlement(verdict).ok().map(|(call, happened)| {
                        self.session.resume(Resume::new().settle(call, happened))
                    })
                }
                ["/withdraw", tool] => {
                    match self.session.record(by_this_user().allow(tool, Coverage::Nothing)).await {
                        Ok(()) => terminal::note(Tone::Quiet, "Withdrawn."),
                        Err(error) => drop(Failure::from(error).report()),
                    }
                    continue;
                }
                ["/file", _, ..] => {
                    let path = line.trim().trim_start_matches("/file").trim_start();
                    match self.attach(path) {
                        Err(failure) if !person => return Err(failure),
                        attached => drop(attached.map_err(Failure::report)),
                    }
                    continue;
                }
                ["/help"] => None,
                // A message may well begin with a path, but hardly with one short word after `/`.
                [word] if word.strip_prefix('/').is_some_and(|w| !w.contains(['/', '.'])) => {
                    terminal::note(Tone::Warning, &format!("{word} is unknown or incomplete."));
                    None
                }
                _ => {
                    let input = self.attached.drain(..).fold(Input::new(&line), Input::file);
                    Some(self.session.run(input))
                }
            };
            match run {
                Some(run) => {
                    let asks_about_pending = line.trim() == "/resume";
                    last = self.turn(run, asks_about_pending).await.unwrap_or_else(Failure::report);
                }
                None => terminal::note(Tone::Plain, HELP),
            }
        }
        // A script that pipes lines in learns how the last turn went. A person has seen it.
        Ok(if person { Exit::Completed } else { last })
    }

    fn attach(&mut self, path: &str) -> Result<(), Failure> {
        // A terminal quotes the path of a file that is dropped on it.
        let file = files::attachment(Path::new(path.trim_matches(['\'', '"'])))?;
        terminal::note(Tone::Quiet, &format!("{file} goes with your next message."));
        self.attached.retain(|earlier| earlier.name() != file.name());
        self.attached.push(file);
        Ok(())
    }

    async fn turn(&mut self, mut run: Run, mut asks_about_pending: bool) -> Result<Exit, Failure> {
        let mut asked = Vec::new();
        loop {
            let typing = self.prompter.during_turn();
            let ending =
                follow(self.setup, self.store, &self.session, run, typing, &mut self.draft).await?;
            if let Some(due_ms) = ending.wakes_at()
                && sleep_until(due_ms).await?
            {
                run = self.session.resume(Resume::new());
                continue;
            }
            if !io::stdin().is_terminal() {
                // A piped line was written before the call was seen, so it cannot approve it.
                return Ok(turn::explain(self.setup, &self.session, ending));
            }
            let (mut requests, pending) = (ending.waiting().to_vec(), ending.pending().to_vec());
            let exit = turn::report(ending, "/settle");
            if exit == Exit::Cancelled {
                terminal::note(
                    Tone::Quiet,
                    "/resume goes on with it. A new message drops what is left.",
                );
            }
            if std::mem::take(&mut asks_about_pending) {
                requests.extend(pending);
            } else if !pending.is_empty() {
                terminal::note(Tone::Quiet, "An earlier turn still waits. /resume shows for what.");
            }
            for request in requests.extract_if(.., |request| !is_for_a_person(request)) {
                terminal::note(Tone::Plain, &format!("Waiting for {}", waits::request(&request)));
            }
            // An answer that was refused has changed nothing, so the same is asked again.
            if exit != Exit::Usage {
                asked = requests;
            }
            if asked.is_empty() {
                return Ok(exit);
            }
            match self.decide(&asked).await {
                Some(decisions) => run = self.session.resume(decisions),
                None if self.prompter.was_signalled() => return Ok(Exit::Cancelled),
                None => {
                    terminal::note(Tone::Plain, "The turn still waits. /resume asks again.");
                    return Ok(Exit::Waiting);
                }
            }
        }
    }
}
