//! What the line editor knows of the chat: how commands are completed, and when a line goes on.

use std::{borrow::Cow, cell::RefCell};

use rustyline::{
    Context,
    completion::{Completer, FilenameCompleter, Pair},
    highlight::Highlighter,
    hint::Hinter,
    validate::{ValidationContext, ValidationResult, Validator},
};

use super::{Chat, commands::COMMANDS};
use crate::{
    sessions,
    show::{
        line::Line,
        screen,
        style::{Tone, is_unsafe},
    },
};

const SESSIONS: usize = 50;

/// What may follow each command.
pub(super) type Words = Vec<(&'static str, Vec<String>)>;

impl Chat<'_> {
    /// What cannot be read is only not offered.
    pub(super) async fn words(&self) -> Words {
        let page = self.store.sessions.page(&sessions::latest(&self.setup, SESSIONS)).await;
        let ids = page.unwrap_or_default().sessions.into_iter().map(|info| info.key.id);
        let summary = self.summary().await.unwrap_or_default();
        let verdicts = |call| [format!("{call}=happened"), format!("{call}=not-happened")];
        vec![
            ("/model", self.model_names()),
            ("/sessions", ids.collect()),
            ("/settle", summary.in_doubt().into_iter().flat_map(verdicts).collect()),
            ("/tools", self.tool_names.clone()),
            ("/workflow", self.setup.config.workflows.keys().cloned().collect()),
            ("/withdraw", self.allowed_tools().await.into_iter().flatten().collect()),
        ]
    }
}

#[derive(Default)]
pub(super) struct Helper {
    pub(super) words: Words,
    /// Whether a message is being typed, and not the answer to a question.
    pub(super) is_for_a_message: bool,
    /// The message as it stood each time that Enter followed a backslash.
    continued: RefCell<Vec<String>>,
}

impl Helper {
    /// Takes out the backslashes that only began a new line. Pasted ones stay.
    pub(super) fn join_lines(&self, mut message: String) -> String {
        for start in self.continued.take().iter().rev() {
            if message.strip_prefix(start).is_some_and(|rest| rest.starts_with('\n')) {
                message.remove(start.len() - 1);
            }
        }
        message
    }
}

impl rustyline::Helper for Helper {}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        let pair =
            |word: &str, end| Pair { display: word.into(), replacement: format!("{word}{end}") };
        let (start, mut pairs) = match typed.split_once(' ') {
            _ if !self.is_for_a_message || !typed.starts_with('/') => (0, Vec::new()),
            None => {
                let known = COMMANDS.iter().filter(|(name, ..)| name.starts_with(typed));
                (0, known.map(|(name, ..)| pair(name, " ")).collect())
            }
            Some(("/file", _)) => FilenameCompleter::new().complete_path(line, cursor)?,
            Some((command, begun)) => {
                let words = self.words.iter().filter(|it| it.0 == command).flat_map(|it| &it.1);
                let words = words.filter(|word| word.starts_with(begun));
                (command.len() + 1, words.map(|word| pair(word, "")).collect())
            }
        };
        // The editor writes these to the terminal as they are.
        pairs.retain(|it| !it.display.contains(is_unsafe));
        Ok((start, pairs))
    }
}

/// The rest of a command and what it takes, which the right arrow does not insert.
pub(super) struct Usage(String);

impl rustyline::hint::Hint for Usage {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Helper {
    type Hint = Usage;

    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<Usage> {
        // Without colour, a hint would look as if it had been typed.
        if !self.is_for_a_message || !screen::has_colour() || cursor < line.len().max(2) {
            return None;
        }
        let mut known = COMMANDS.iter().filter(|(name, ..)| name.starts_with(line));
        let (name, takes, _) = known.next().filter(|_| known.next().is_none())?;
        Some(Usage(format!("{} {takes}", &name[line.len()..])))
    }
}

impl Highlighter for Helper {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Line::new(Tone::Quiet, hint).painted(true).into()
    }
}

impl Validator for Helper {
    fn validate(&self, line: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        if !self.is_for_a_message || !line.input().ends_with('\\') {
            return Ok(ValidationResult::Valid(None));
        }
        self.continued.borrow_mut().push(line.input().into());
        Ok(ValidationResult::Incomplete)
    }
}
