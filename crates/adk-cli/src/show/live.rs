//! Shows a turn as it happens.
//!
//! A terminal gets the reply as it streams. Anywhere else, standard output gets the final reply
//! and nothing more. Everything about tools goes to standard error.

use std::{
    collections::HashMap,
    io::{IsTerminal, stderr, stdout},
    time::{Duration, Instant},
};

use adk_core::{
    Event, EventKind, Outcome, Status,
    event::ApprovalRequest,
    model::{Counting, Delta},
};
use adk_runner::RunEvent;
use serde_json::Value;

use super::{
    activity::Activity,
    describe::{self, Detail},
    events, footer,
    line::Line,
    reply::Streamed,
    screen, status,
    style::Tone,
    terminal,
};
use crate::config::{Config, Flags};

/// Without a footer, each report of progress takes a line, so there are few.
const BETWEEN_PROGRESS: Duration = Duration::from_secs(1);
/// The most Tasks that get a row of the footer.
const TASK_ROWS: usize = 6;

/// How a reply reaches standard output.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    AtTheEnd,
    Streamed,
    Rendered,
}

/// What was printed last. A terminal gets an empty line between two that differ.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Reply,
    Calls,
    Question,
}

pub(crate) struct Live {
    json: bool,
    output: Output,
    has_footer: bool,
    /// Whether calls are shown in a few rows each.
    is_compact: bool,
    /// Whether standard output is to have a typed result, or nothing.
    is_typed: bool,
    /// What the footer says that the person can do.
    hint: &'static str,
    activity: Activity,
    /// What the model of each branch is doing.
    doing: HashMap<Option<String>, &'static str>,
    /// The latest report of a call that is running, and when one was last printed.
    progress: (String, Option<Instant>),
    /// The text of the current response that is on the screen.
    shown: String,
    reply: Option<Streamed>,
    line_open: bool,
    section: Option<Section>,
    has_begun: bool,
    counting: Option<Counting>,
    /// When this run began, and how long the turn's earlier ones took.
    clock: (Instant, Duration),
    /// The call whose result was shown last.
    last_closed: String,
    /// Whether the latest event was the start of a call.
    follows_start: bool,
}

impl Live {
    pub(crate) fn new(flags: &Flags, config: &Config, hint: &'static str) -> Self {
        let has_footer = !flags.json && footer::is_possible();
        Self {
            json: flags.json,
            output: match (stdout().is_terminal(), has_footer) {
                (false, _) => Output::AtTheEnd,
                (true, false) => Output::Streamed,
                (true, true) => Output::Rendered,
            },
            has_footer,
            is_compact: stderr().is_terminal() && flags.verbose == 0,
            is_typed: config.agent.result_schema.is_some(),
            hint,
            activity: Activity::new(
                config.tasks.keys().chain(config.agents.keys()).cloned(),
                config.workflows.keys().cloned(),
            ),
            doing: HashMap::new(),
            progress: Default::default(),
            shown: String::new(),
            reply: None,
            line_open: false,
            section: None,
            has_begun: false,
            counting: None,
            clock: (Instant::now(), Duration::ZERO),
            last_closed: String::new(),
            follows_start: false,
        }
    }

    pub(crate) fn begin_run(&mut self) {
        (self.has_begun, self.clock.0) = (false, Instant::now());
        self.shown.clear();
    }

    pub(crate) fn end_run(&mut self) {
        self.end_reply();
        footer::erase();
        self.activity.rest();
        self.doing.clear();
        self.clock.1 += self.clock.0.elapsed();
    }

    /// Makes room for a question about a call, which is then not shown again when it starts.
    pub(crate) fn begin_question(&mut self, request: &ApprovalRequest) {
        terminal::note(Tone::Plain, "");
        self.section = Some(Section::Question);
        self.activity.mark_reviewed(request);
    }

    /// Names the Task that asks for a call, if one does.
    pub(crate) fn task_of(&self, call: &str) -> Option<&str> {
        self.activity.task_of(call)
    }

    pub(crate) fn show(&mut self, event: &RunEvent) {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        match event {
            _ if self.json => terminal::json(event),
            _ if is_first && event.outcome().is_some_and(|it| it.status != Status::Waiting) => {
                self.note(Tone::Warning, "Nothing ran, because the turn had already ended:");
            }
            RunEvent::Delta { branch, delta, .. } => self.delta(branch, delta),
            RunEvent::Retracted { branch: None, .. } if !self.shown.is_empty() => {
                self.end_reply();
                self.shown.clear();
                self.note(Tone::Warning, "The reply above broke off, and does not count.");
            }
            RunEvent::Progress { text, .. } => self.report_progress(text),
            RunEvent::SteerRefused { reason, .. } => {
                let reason = terminal::one_line(reason);
                self.note(Tone::Warning, &format!("What you added was dropped: {reason}"));
            }
            RunEvent::Event(event) => self.stored(event),
            _ => {}
        }
    }

    fn stored(&mut self, event: &Event) {
        let is_a_start = matches!(event.kind, EventKind::Started(_));
        let follows_start = std::mem::replace(&mut self.follows_start, is_a_start);
        match &event.kind {
            // The repeat of an effect that a fork carried over settles that, which was never in doubt.
            EventKind::Settled(_) if follows_start => return,
            EventKind::Reply(reply) => {
                self.counting = reply.admitted.map(|count| count.counting).or(self.counting);
                self.doing.remove(&event.branch);
                if event.branch.is_none() {
                    self.end_reply();
                    if reply.rejected.is_some() || reply.message.calls().next().is_some() {
                        self.shown.clear();
                    }
                }
            }
            EventKind::Steered(_) => self.shown.clear(),
            EventKind::Receipt(_) => self.progress.0.clear(),
            _ => {}
        }
        let rows =
            if self.has_footer || self.is_compact { self.activity.rows(event) } else { Vec::new() };
        if let EventKind::Receipt(receipt) = &event.kind {
            let result = &receipt.result;
            let before = std::mem::replace(&mut self.last_closed, result.call.clone());
            // It only passes on the result that has just been shown.
            if result.name == "call_tool" && before == format!("{}.1", result.call) {
                return;
            }
        }
        if !self.is_compact {
            if let Some((tone, text)) = events::describe(&event.kind, Detail::Brief) {
                self.end_line();
                terminal::note(tone, &events::in_branch(event, &text));
            }
        } else if !rows.is_empty() {
            self.end_line();
            self.enter(Section::Calls);
            terminal::show(&rows);
        }
    }

    fn delta(&mut self, branch: &Option<String>, delta: &Delta) {
        let doing = match delta {
            Delta::Reasoning(_) => "Thinking",
            Delta::Call(_) => "Writing a call",
            _ => "Writing",
        };
        let before = self.doing.insert(branch.clone(), doing);
        match (delta, self.output) {
            _ if branch.is_some() => {}
            (Delta::Text(text), Output::Rendered) => {
                self.shown.push_str(text);
                if self.reply.is_none() && !text.trim().is_empty() {
                    self.enter(Section::Reply);
                    self.reply = Some(Streamed::new());
                }
                if let Some(reply) = &mut self.reply {
                    reply.push(text);
                }
            }
            (Delta::Text(text), Output::Streamed) if !text.is_empty() => {
                terminal::out(text);
                self.shown.push_str(text);
                self.line_open = !text.ends_with('\n');
            }
            (Delta::Reasoning(_), Output::Streamed) if before != Some(doing) => {
                self.note(Tone::Quiet, "Thinking…");
            }
            _ => {}
        }
    }

    fn report_progress(&mut self, text: &str) {
        self.progress.0 = terminal::one_line(text);
        if !self.has_footer && self.progress.1.is_none_or(|at| at.elapsed() >= BETWEEN_PROGRESS) {
            self.progress.1 = Some(Instant::now());
            self.note(Tone::Quiet, &format!("  … {}", self.progress.0));
        }
    }

    pub(crate) fn has_footer(&self) -> bool {
        self.has_footer
    }

    /// Draws the reply so far, and what is going on.
    pub(crate) fn draw(&mut self) {
        // The person may have sent the command to the background.
        if !footer::is_possible() {
            return;
        }
        let settled = self.reply.as_mut().map(Streamed::settle).unwrap_or_default();
        let mut lines = self.reply.as_ref().map(|it| it.unsettled().to_vec()).unwrap_or_default();
        let tasks: Vec<_> = self.activity.running_tasks().take(TASK_ROWS).collect();
        for (id, label) in tasks {
            let row = Line::new(Tone::Quiet, &format!("  {label}: {}", self.state(Some(id))));
            lines.push(row.cut(screen::width()));
        }
        let state = match &*self.progress.0 {
            _ if !self.has_begun => "Opening the session".into(),
            "" => self.state(None),
            progress => format!("{}: {progress}", self.state(None)),
        };
        lines.push(status::line(&state, self.clock.1 + self.clock.0.elapsed(), self.hint));
        footer::draw(&settled, &lines);
    }

    fn state(&self, branch: Option<&str>) -> String {
        let doing = self.doing.get(&branch.map(String::from)).copied();
        self.activity.running_in(branch).unwrap_or(doing.unwrap_or("Waiting for the model").into())
    }

    /// Without a footer, a terminal would show nothing of a slow server or model.
    pub(crate) fn explain_silence(&mut self) {
        if !self.has_footer && !self.json && stderr().is_terminal() && self.shown.is_empty() {
            self.note(Tone::Quiet, "Working…");
        }
    }

    /// Leaves the screen to a person who types. The block that they were reading stays on it, and
    /// is printed again once it is whole.
    pub(crate) fn give_way(&mut self) {
        self.end_line();
        self.activity.interrupt();
        if let Some(reply) = &mut self.reply {
            let settled = reply.settle();
            footer::draw(&[&settled, reply.unsettled()].concat(), &[]);
        }
        footer::erase();
    }

    /// Prints what is left of the response that is streaming.
    pub(crate) fn end_reply(&mut self) {
        self.end_line();
        if let Some(reply) = self.reply.take() {
            footer::draw(&reply.rest(), &[]);
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.line_open) {
            terminal::out("\n");
        }
    }

    fn enter(&mut self, section: Section) {
        let before = self.section.replace(section);
        if self.output == Output::Rendered && before.is_some_and(|before| before != section) {
            terminal::out("\n");
        }
    }

    pub(crate) fn note(&mut self, tone: Tone, text: &str) {
        self.end_line();
        terminal::say(tone, text);
    }

    /// Prints the turn's result, or its reply unless that has been streamed.
    pub(crate) fn conclude(&mut self, outcome: &Outcome) {
        self.end_reply();
        let text = outcome.text.trim_end_matches('\n');
        let is_typed = self.is_typed || outcome.result.is_some();
        if self.json || (!is_typed && (text.is_empty() || outcome.text == self.shown)) {
            return;
        }
        if is_typed {
            self.enter(Section::Reply);
            // A workflow's text is its result again.
            if !text.is_empty()
                && outcome.result.as_ref().map(Value::to_string).as_deref() != Some(text)
            {
                terminal::note(Tone::Plain, text);
            }
            outcome.result.iter().for_each(terminal::json);
        } else if self.output == Output::Rendered {
            self.enter(Section::Reply);
            self.reply.insert(Streamed::new()).push(text);
            self.end_reply();
        } else {
            terminal::line(Tone::Plain, text);
        }
    }

    /// Prints a line of tokens and time. Outside a chat it names the session, and says more.
    pub(crate) fn sum_up(&self, session: Option<&str>, outcome: &Outcome) {
        if self.json {
            return;
        }
        let mut facts = Vec::from_iter(session.map(String::from));
        facts.extend(describe::usage(outcome.usage));
        facts.extend(session.and(self.counting).map(|counting| format!("admission {counting}")));
        facts.push(format!("{:.1} s", self.clock.1.as_secs_f64()));
        terminal::note(Tone::Quiet, &facts.join(" · "));
    }
}
