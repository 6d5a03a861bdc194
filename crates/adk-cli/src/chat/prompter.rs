//! The line editor, between turns and during them.

use std::{
    io::{self, BufRead, IsTerminal, Read},
    path::PathBuf,
    time::Duration,
};

use futures_util::{Stream, StreamExt, stream};
use rustyline::{
    Cmd, CompletionType, Editor, KeyCode, KeyEvent, Modifiers, config::Behavior,
    error::ReadlineError, history::FileHistory,
};

use super::{
    commands,
    completion::{Helper, Words},
    keys::Keys,
};
use crate::{
    config,
    failure::Failure,
    follow::Typing,
    prompt::LIMIT_MIB,
    show::{style::Tone, terminal},
    signals::{Signals, interrupts, terminations},
};

const GLANCE: Duration = Duration::from_millis(20);
/// On these, rustyline reads a line as the terminal gives it, and cannot begin with a draft.
const PLAIN_TERMINALS: [&str; 3] = ["dumb", "cons25", "emacs"];
const END_BRACKETED_PASTE: &str = "\x1b[?2004l\n";

/// The editor blocks, so it reads on another thread while runs and MCP servers are looked after.
pub(super) struct Prompter {
    editor: Option<Editor<Helper, FileHistory>>,
    history: Option<PathBuf>,
    plain: bool,
    /// The signals that end the chat. For a person, Ctrl-C only ever ends a line or a turn.
    endings: Signals,
}

impl Prompter {
    pub(super) fn new() -> Result<Self, Failure> {
        let person = io::stdin().is_terminal();
        let behavior = if person { Behavior::PreferTerm } else { Behavior::Stdio };
        let settings = rustyline::Config::builder().behavior(behavior).max_history_size(1_000);
        let settings = settings.map_err(Failure::failed)?.completion_type(CompletionType::List);
        let mut editor = Editor::with_config(settings.build()).map_err(Failure::failed)?;
        editor.set_helper(Some(Helper::default()));
        // Ctrl-J stays Enter, which a terminal turns into it when it is typed ahead.
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let folder = config::data_folder().ok().filter(|_| person);
        let history =
            folder.filter(|f| std::fs::create_dir_all(f).is_ok()).map(|f| f.join("history"));
        if let Some(history) = &history {
            let _ = editor.load_history(history);
        }
        let name = std::env::var("TERM").unwrap_or_default().to_lowercase();
        let plain = PLAIN_TERMINALS.contains(&&*name);
        // This is done for a person too, so that Ctrl-C at the first prompt kills nothing.
        let all = interrupts().map_err(Failure::failed)?;
        let endings = if person { terminations().map_err(Failure::failed)? } else { all };
        Ok(Self { editor: Some(editor), history, plain, endings })
    }

    /// Whether a signal has ended the input.
    pub(super) fn was_signalled(&self) -> bool {
        self.editor.is_none()
    }

    pub(super) fn is_plain(&self) -> bool {
        self.plain
    }

    pub(super) fn complete_with(&mut self, words: Words) {
        if let Some(helper) = self.helper() {
            helper.words = words;
        }
    }

    fn helper(&mut self) -> Option<&mut Helper> {
        self.editor.as_mut()?.helper_mut()
    }

    /// Reads a message or a command, which may have several lines.
    pub(super) async fn read_message(
        &mut self,
        prompt: &str,
        draft: String,
    ) -> Result<String, ReadlineError> {
        self.helper().ok_or(ReadlineError::Eof)?.is_for_a_message = true;
        let message = self.read(prompt, draft).await;
        let helper = self.helper().ok_or(ReadlineError::Eof)?;
        helper.is_for_a_message = false;
        let joined = helper.join_lines(message.as_deref().unwrap_or_default().into());
        message.map(|_| joined)
    }

    /// Reads a line that begins as `draft`. A signal ends the input, even one that came earlier.
    pub(super) async fn read(
        &mut self,
        prompt: &str,
        draft: String,
    ) -> Result<String, ReadlineError> {
        // A read that is given up cannot put the terminal back itself.
        let _restored = Keys::watch_lines();
        let mut editor = self.editor.take().ok_or(ReadlineError::Eof)?;
        if self.plain && !draft.is_empty() {
            terminal::note(Tone::Warning, &format!("Left unsent: {draft}"));
        }
        let prompt = prompt.to_owned();
        let read = move || match io::stdin().is_terminal() {
            true => (editor.readline_with_initial(&prompt, (&draft, "")), editor),
            false => (piped_line(), editor),
        };
        let (line, editor) = tokio::select! {
            biased;
            _ = self.endings.next() => {
                if cfg!(unix) && io::stdin().is_terminal() && !self.plain {
                    let _ = std::fs::write("/dev/tty", END_BRACKETED_PASTE);
                }
                return Err(ReadlineError::Eof);
            }
            read = async { tokio::task::spawn_blocking(read).await } => read.map_err(io::Error::other)?,
        };
        self.editor = Some(editor);
        line
    }

    pub(super) fn remember(&mut self, line: &str) {
        if let (Some(editor), Some(history)) = (&mut self.editor, &self.history) {
            let _ = editor.add_history_entry(line).and_then(|_| editor.append_history(history));
        }
    }

    /// Opens the editor whenever the person begins to type. The stream must not be dropped between
    /// a [`Typing::Began`] and the item after it, because a read cannot be called off.
    pub(super) fn during_turn(&mut self) -> impl Stream<Item = Typing> {
        let keys = if self.plain { Keys::watch_lines() } else { Keys::watch() };
        stream::unfold((self, keys, None), async |(prompter, keys, draft)| {
            let Some(draft): Option<String> = draft else {
                let draft = first_text(keys.as_ref()?).await;
                return Some((Typing::Began, (prompter, keys, Some(draft))));
            };
            let line = match prompter.plain || draft.ends_with('\n') {
                true => Ok(draft),
                false => prompter.read_message("steer> ", draft).await,
            };
            let typing = match line {
                Ok(line) => {
                    prompter.remember(line.trim());
                    match commands::split(&line) {
                        Some(_) => Typing::Command(line.trim().into()),
                        None => Typing::Entered(line.trim().into()),
                    }
                }
                Err(ReadlineError::Interrupted) => Typing::Interrupted,
                Err(_) => Typing::Entered(String::new()),
            };
            Some((typing, (prompter, keys, None)))
        })
    }
}

async fn first_text(keys: &Keys) -> String {
    loop {
        tokio::time::sleep(GLANCE).await;
        let text = keys.take();
        if !text.trim().is_empty() {
            return text;
        }
    }
}

fn piped_line() -> Result<String, ReadlineError> {
    let mut bytes = Vec::new();
    match io::stdin().lock().take((LIMIT_MIB << 20) + 1).read_until(b'\n', &mut bytes)? as u64 {
        0 => return Err(ReadlineError::Eof),
        length if length > LIMIT_MIB << 20 => {
            return Err(io::Error::other(format!("it is over the limit of {LIMIT_MIB} MiB")).into());
        }
        _ => {}
    }
    let line = config::text::decode(&bytes, "a piped message");
    Ok(line.ok_or(io::Error::other("it is not text"))?.trim_end_matches(['\r', '\n']).into())
}
