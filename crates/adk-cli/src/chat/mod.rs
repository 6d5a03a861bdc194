//! `adk chat`: a conversation with line editing, steering and approvals.

mod keys;
mod prompter;

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use adk_core::{File, event::ApprovalRequest};
use adk_runner::{Input, Resume, Run, Session};
use rustyline::error::ReadlineError;

use self::{keys::Keys, prompter::Prompter};
use crate::{
    args,
    failure::{Exit, Failure},
    files,
    follow::{add_line, follow},
    show::{
        describe::{self, Detail},
        terminal::{self, Tone},
    },
    turn,
    wiring::{Setup, Store},
};

const HELP: &str = "\
Type while a turn runs to steer it. Ctrl-C cancels the turn and keeps the session.
  /file PATH                            attach a file to your next message
  /resume                               continue a turn that waits or was interrupted
  /settle CALL=happened|not-happened    say what became of an uncertain call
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
                ["/settle", verdict] => args::settlement(verdict).ok().map(|(call, happened)| {
                    self.session.resume(Resume::new().settle(call, happened))
                }),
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
                    let input = self.attached.drain(..).fold(Input::new(line), Input::file);
                    Some(self.session.run(input))
                }
            };
            match run {
                Some(run) => last = self.turn(run).await.unwrap_or_else(Failure::report),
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

    async fn turn(&mut self, mut run: Run) -> Result<Exit, Failure> {
        loop {
            let typing = self.prompter.during_turn();
            let ending =
                follow(self.setup, self.store, &self.session, run, typing, &mut self.draft).await?;
            if !io::stdin().is_terminal() {
                // A piped line was written before the call was seen, so it cannot approve it.
                return Ok(turn::explain(self.setup, &self.session, ending));
            }
            let waiting = ending.waiting().to_vec();
            let exit = turn::report(ending, "/settle");
            if exit == Exit::Cancelled {
                terminal::note(
                    Tone::Quiet,
                    "/resume goes on with it. A new message drops what is left.",
                );
            }
            if exit != Exit::Waiting {
                return Ok(exit);
            }
            match self.decide(&waiting).await {
                Some(decisions) => run = self.session.resume(decisions),
                None if self.prompter.was_signalled() => return Ok(Exit::Cancelled),
                None => {
                    terminal::note(Tone::Plain, "The turn still waits. /resume asks again.");
                    return Ok(Exit::Waiting);
                }
            }
        }
    }

    /// Asks about each waiting call. Returns nothing if the person backs out.
    async fn decide(&mut self, waiting: &[ApprovalRequest]) -> Option<Resume> {
        let mut resume = Resume::new();
        for request in waiting {
            let call = describe::call(&request.call, Detail::Whole);
            let reason = terminal::one_line(&request.reason);
            terminal::note(Tone::Warning, &format!("Approval needed ({reason}): {call}"));
            self.set_aside_typing().await;
            resume = loop {
                let answer = self.prompter.read("Run it? [y/n] ", String::new()).await.ok()?;
                match &*answer.trim().to_lowercase() {
                    "y" | "yes" => break resume.approve(&request.call.id),
                    "n" | "no" => break resume.deny(&request.call.id),
                    _ => {}
                }
            };
        }
        Some(resume)
    }

    /// What was typed before a question could be read must not answer it.
    async fn set_aside_typing(&mut self) {
        let Some(keys) = Keys::watch() else { return };
        let typed = keys.take_until_quiet().await;
        if !typed.trim().is_empty() {
            terminal::note(Tone::Quiet, "What you typed ahead does not answer this.");
            add_line(&mut self.draft, typed.trim());
        }
    }
}
