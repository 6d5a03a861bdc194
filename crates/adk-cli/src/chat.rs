//! `adk chat`: a conversation with line editing, steering and approvals.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use adk_core::{Outcome, Status};
use adk_runner::{Resume, Run, Session};
use futures_util::{Stream, stream};
use rustyline::{DefaultEditor, config::Behavior, error::ReadlineError};

use crate::{
    args, config,
    failure::{Exit, Failure},
    show::{
        describe::{self, Detail},
        terminal::{self, Tone},
    },
    turn,
    wiring::Setup,
};

const HELP: &str = "\
Type while a turn runs to steer it. Ctrl-C cancels the turn and keeps the session.
  /resume                               continue a turn that waits or was interrupted
  /settle CALL=happened|not-happened    say what became of an uncertain call
  /exit                                 leave, as Ctrl-D does";

pub(crate) async fn chat(setup: &Setup) -> Result<Exit, Failure> {
    let store = setup.store().await?;
    let ended = async {
        let session = setup.session(&setup.agent(Some(&store)).await?);
        Chat { setup, session, prompter: Prompter::new()? }.converse().await
    };
    let ended = ended.await;
    store.close().await;
    ended
}

struct Chat<'a> {
    setup: &'a Setup,
    session: Session,
    prompter: Prompter,
}

impl Chat<'_> {
    async fn converse(&mut self) -> Result<Exit, Failure> {
        let id = self.session.key().id.clone();
        terminal::note(Tone::Quiet, &format!("Session {id}. /help says more, and Ctrl-D leaves."));
        let mut last = Exit::Completed;
        loop {
            let line = match self.prompter.read("> ").await {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) => continue,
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
                // A message may well begin with a path, but hardly with one short word after `/`.
                [word] if word.strip_prefix('/').is_some_and(|w| !w.contains(['/', '.'])) => None,
                _ => Some(self.session.run(line)),
            };
            match run {
                Some(run) => last = self.turn(run).await.unwrap_or_else(Failure::report),
                None => terminal::note(Tone::Plain, HELP),
            }
        }
        // A script that pipes lines in learns how the last turn went. A person has seen it.
        Ok(if io::stdin().is_terminal() { Exit::Completed } else { last })
    }

    async fn turn(&mut self, mut run: Run) -> Result<Exit, Failure> {
        loop {
            let outcome = turn::follow(self.setup, &self.session, run, typed_lines()).await?;
            turn::report_ending(&outcome);
            for call in &outcome.uncertain {
                let advice = format!("Once you know: /settle {call}=happened   (or =not-happened)");
                terminal::note(Tone::Plain, &advice);
            }
            if outcome.status != Status::Waiting {
                return Ok(outcome.status.into());
            }
            match self.decide(&outcome).await {
                Some(decisions) => run = self.session.resume(decisions),
                None => {
                    terminal::note(Tone::Plain, "The turn still waits. /resume asks again.");
                    return Ok(Exit::Waiting);
                }
            }
        }
    }

    /// Asks about each waiting call. Returns nothing if the person backs out.
    async fn decide(&mut self, outcome: &Outcome) -> Option<Resume> {
        // A line that was typed before the question was shown must not answer it.
        while typed_line().is_some() {}
        let mut resume = Resume::new();
        for request in &outcome.waiting {
            let call = describe::call(&request.call, Detail::Whole);
            let reason = terminal::one_line(&request.reason);
            terminal::note(Tone::Warning, &format!("Approval needed ({reason}): {call}"));
            resume = loop {
                match &*self.prompter.read("Run it? [y/n] ").await.ok()?.trim().to_lowercase() {
                    "y" | "yes" => break resume.approve(&request.call.id),
                    "n" | "no" => break resume.deny(&request.call.id),
                    _ => {}
                }
            };
        }
        Some(resume)
    }
}

/// The line editor. It blocks, so it reads on another thread while MCP servers are looked after.
struct Prompter {
    editor: Option<DefaultEditor>,
    history: Option<PathBuf>,
}

impl Prompter {
    fn new() -> Result<Self, Failure> {
        let person = io::stdin().is_terminal();
        let behavior = if person { Behavior::PreferTerm } else { Behavior::Stdio };
        let settings = rustyline::Config::builder().behavior(behavior).max_history_size(1_000);
        let editor = settings.and_then(|settings| DefaultEditor::with_config(settings.build()));
        let mut editor = editor.map_err(Failure::failed)?;
        let folder = config::data_folder().ok().filter(|_| person);
        let history =
            folder.filter(|f| std::fs::create_dir_all(f).is_ok()).map(|f| f.join("history"));
        if let Some(history) = &history {
            let _ = editor.load_history(history);
        }
        Ok(Self { editor: Some(editor), history })
    }

    async fn read(&mut self, prompt: &'static str) -> Result<String, ReadlineError> {
        let mut editor = self.editor.take().ok_or(ReadlineError::Eof)?;
        let prompt = if io::stdin().is_terminal() { prompt } else { "" };
        let read = tokio::task::spawn_blocking(move || (editor.readline(prompt), editor));
        let (line, editor) = read.await.map_err(io::Error::other)?;
        self.editor = Some(editor);
        line
    }

    fn remember(&mut self, line: &str) {
        if let (Some(editor), Some(history)) = (&mut self.editor, &self.history) {
            let _ = editor.add_history_entry(line).and_then(|_| editor.append_history(history));
        }
    }
}

/// Yields the lines that are typed during a turn. It never blocks on the terminal, so that a
/// half-typed line is still there for the editor when the turn ends.
fn typed_lines() -> impl Stream<Item = String> {
    stream::unfold((), |()| async {
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            if let Some(line) = typed_line().filter(|line| !line.trim().is_empty()) {
                return Some((line.trim().into(), ()));
            }
        }
    })
}

#[cfg(unix)]
fn typed_line() -> Option<String> {
    use std::{fs::File, io::Read, os::fd::AsFd};

    let mut wanted = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    // SAFETY: The pointer is to one initialised `pollfd`, which outlives the call.
    if !io::stdin().is_terminal() || unsafe { libc::poll(&raw mut wanted, 1, 0) } != 1 {
        return None;
    }
    // One unbuffered read of a terminal returns one line, and leaves the next for the editor.
    let mut line = [0; 8_192];
    let length = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?).read(&mut line).ok()?;
    (length > 0).then(|| String::from_utf8_lossy(&line[..length]).into())
}

#[cfg(not(unix))]
fn typed_line() -> Option<String> {
    None
}
