//! `adk chat`: a conversation with line editing, steering, approvals and commands.

mod approvals;
mod attachments;
mod commands;
mod completion;
mod cost;
mod editing;
mod keys;
mod prompter;
mod questions;
mod recap;
mod sessions;
mod team;
mod tools;
mod turns;

use std::io::{self, IsTerminal};

use adk_core::{File, SessionKey};
use adk_runner::{Agent, Input, Session};
use rustyline::error::ReadlineError;

use self::{commands::Flow, prompter::Prompter};
use crate::{
    args,
    failure::{Exit, Failure},
    files,
    show::{
        status::{self, STARTING},
        style::Tone,
        terminal,
    },
    wiring::{Setup, Store},
};

pub(crate) async fn chat(setup: Setup, attached: args::Attached) -> Result<Exit, Failure> {
    let attached = attached.files.iter().map(|path| files::attachment(path));
    let attached = attached.collect::<Result<_, _>>()?;
    let store = setup.store().await?;
    let ended = async {
        let agent = status::during(STARTING, setup.agent(Some(&store))).await?;
        let session = setup.session(&agent);
        files::prepare(&setup, session.key())?;
        let mut chat = Chat {
            tool_names: agent.tools().await?.iter().map(|tool| tool.name.clone()).collect(),
            setup,
            store: &store,
            agent,
            session,
            prompter: Prompter::new()?,
            has_person: io::stdin().is_terminal(),
            draft: String::new(),
            attached,
            allowed_for_now: Vec::new(),
            listed: Vec::new(),
        };
        chat.converse().await
    };
    let ended = ended.await;
    store.close().await;
    ended
}

struct Chat<'a> {
    setup: Setup,
    store: &'a Store,
    agent: Agent,
    session: Session,
    prompter: Prompter,
    /// Whether the lines are typed, and not piped in.
    has_person: bool,
    /// What was typed and has not been sent. The next prompt begins with it.
    draft: String,
    /// The files for the next message.
    attached: Vec<File>,
    /// The tools as they were at the start, for completion. Listing them again could take long.
    tool_names: Vec<String>,
    /// The tools that the person has allowed since their last line.
    allowed_for_now: Vec<String>,
    /// The ids that `/sessions` last numbered.
    listed: Vec<String>,
}

impl Chat<'_> {
    async fn converse(&mut self) -> Result<Exit, Failure> {
        self.introduce().await?;
        let model = self.model_name();
        terminal::say(Tone::Quiet, &format!("Model {model}. /help says more, and Ctrl-D leaves."));
        let mut last = Exit::Completed;
        // The next piped line would abandon a turn that waits or was cancelled.
        while self.has_person || !matches!(last, Exit::Waiting | Exit::Cancelled) {
            let line = match self.read_line().await {
                Ok(line) if line.trim().is_empty() => continue,
                Ok(line) => line,
                Err(ReadlineError::Interrupted) => continue,
                Err(_) if self.prompter.was_signalled() => return Ok(Exit::Cancelled),
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(Failure::failed(format!("cannot read a line: {error}"))),
            };
            self.prompter.remember(&line);
            self.allowed_for_now.clear();
            let flow = match commands::split(&line) {
                Some((name, argument)) => self.obey(name, argument).await,
                None => Ok(self.send(Input::new(&line)).await),
            };
            match flow {
                Ok(Flow::Turn(exit)) => last = exit,
                Ok(Flow::Stay) => {}
                Ok(Flow::Leave) => break,
                // The next piped line would go without its file, or to the wrong model or session.
                Err(failure) if !self.has_person => return Err(failure),
                Err(failure) => drop(failure.report()),
            }
        }
        // A script that pipes lines in learns how the last turn went. A person has seen it.
        if !self.has_person {
            return Ok(last);
        }
        if self.store.has(self.key()).await.unwrap_or(false) {
            let id = &self.key().id;
            terminal::say(
                Tone::Quiet,
                &format!("Session {id} is kept. --continue opens it again."),
            );
        }
        Ok(Exit::Completed)
    }

    async fn read_line(&mut self) -> Result<String, ReadlineError> {
        let mut prompt = String::from("> ");
        if self.has_person && !self.prompter.was_signalled() {
            terminal::note(Tone::Plain, "");
            let words = self.words().await;
            self.prompter.complete_with(words);
            prompt.insert_str(0, &self.other_agent().await.unwrap_or_default());
        }
        self.prompter.read_message(&prompt, std::mem::take(&mut self.draft)).await
    }

    fn key(&self) -> &SessionKey {
        self.session.key()
    }
}
