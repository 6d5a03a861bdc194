//! Shows a run as it happens.
//!
//! A terminal gets the reply as it streams. Anywhere else, standard output gets the final reply
//! and nothing more. Everything about tools goes to standard error.

use std::{
    io::{IsTerminal, stderr, stdout},
    time::{Duration, Instant},
};

use adk_core::{
    EventKind, Outcome, SessionKey, Status,
    model::{Counting, Delta},
};
use adk_runner::RunEvent;

use super::{
    describe::{self, Detail},
    terminal::{self, Tone},
};

/// Each report of progress takes a line, so there are few.
const BETWEEN_PROGRESS: Duration = Duration::from_secs(1);

pub(crate) struct Live {
    json: bool,
    streams: bool,
    /// The text of the current response that is on the screen.
    shown: String,
    line_open: bool,
    thinking: bool,
    has_begun: bool,
    counting: Option<Counting>,
    began: Instant,
    progress_shown: Option<Instant>,
    /// The call whose result was shown last.
    last_closed: String,
}

impl Live {
    pub(crate) fn new(json: bool) -> Self {
        Self {
            json,
            streams: stdout().is_terminal(),
            shown: String::new(),
            line_open: false,
            thinking: false,
            has_begun: false,
            counting: None,
            began: Instant::now(),
            progress_shown: None,
            last_closed: String::new(),
        }
    }

    pub(crate) fn show(&mut self, event: &RunEvent) {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        match event {
            _ if self.json => terminal::json(event),
            _ if is_first && event.outcome().is_some_and(|it| it.status != Status::Waiting) => {
                self.note(Tone::Warning, "Nothing ran, because the turn had already ended:");
            }
            RunEvent::Delta { branch: None, delta, .. } if self.streams => self.stream(delta),
            RunEvent::Retracted { .. } if !self.shown.is_empty() => {
                self.shown.clear();
                self.note(Tone::Warning, "The reply above broke off, and does not count.");
            }
            RunEvent::Progress { text, .. }
                if self.progress_shown.is_none_or(|at| at.elapsed() >= BETWEEN_PROGRESS) =>
            {
                self.progress_shown = Some(Instant::now());
                self.note(Tone::Quiet, &format!("  … {}", terminal::one_line(text)));
            }
            RunEvent::Event(event) => {
                if let EventKind::Reply(reply) = &event.kind {
                    self.counting = reply.admitted.map(|count| count.counting).or(self.counting);
                    self.end_line();
                    self.thinking = false;
                    if reply.rejected.is_some() || reply.message.calls().next().is_some() {
                        self.shown.clear();
                    }
                }
                if let EventKind::Steered(_) = &event.kind {
                    self.shown.clear();
                }
                if let EventKind::Receipt(receipt) = &event.kind {
                    let result = &receipt.result;
                    let before = std::mem::replace(&mut self.last_closed, result.call.clone());
                    // It only passes on the result that has just been shown.
                    if result.name == "call_tool" && before == format!("{}.1", result.call) {
                        return;
                    }
                }
                if let Some((tone, text)) = describe::activity(&event.kind, Detail::Brief) {
                    self.note(tone, &describe::in_branch(event.branch.as_deref(), &text));
                }
            }
            _ => {}
        }
    }

    fn stream(&mut self, delta: &Delta) {
        match delta {
            Delta::Text(text) if !text.is_empty() => {
                terminal::out(text);
                self.shown.push_str(text);
                self.line_open = !text.ends_with('\n');
            }
            Delta::Reasoning(_) if !std::mem::replace(&mut self.thinking, true) => {
                self.note(Tone::Quiet, "Thinking…");
            }
            _ => {}
        }
    }

    /// A run has no events until its tools are listed, and a busy MCP server can delay that.
    pub(crate) fn explain_silence(&mut self) {
        if !self.has_begun && stderr().is_terminal() {
            self.note(Tone::Quiet, "Waiting for the tools and the session…");
        }
    }

    pub(crate) fn end_line(&mut self) {
        if std::mem::take(&mut self.line_open) {
            terminal::out("\n");
        }
    }

    pub(crate) fn note(&mut self, tone: Tone, text: &str) {
        self.end_line();
        terminal::note(tone, text);
    }

    /// Prints the reply unless it has been streamed, and a line of tokens and time.
    pub(crate) fn finish(mut self, session: &SessionKey, outcome: &Outcome) {
        if self.json {
            return;
        }
        self.end_line();
        if let Some(result) = &outcome.result {
            terminal::note(Tone::Plain, &outcome.text);
            terminal::json(result);
        } else if !outcome.text.is_empty() && outcome.text != self.shown {
            terminal::line(Tone::Plain, outcome.text.trim_end_matches('\n'));
        }
        let mut facts = vec![format!("session {}", session.id)];
        facts.extend(describe::usage(outcome.usage));
        facts.extend(self.counting.map(|counting| format!("admission {counting}")));
        facts.push(format!("{:.1} s", self.began.elapsed().as_secs_f64()));
        terminal::note(Tone::Quiet, &facts.join(" · "));
    }
}
