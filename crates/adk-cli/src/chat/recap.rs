//! What a person is told of a session when it is opened.

use std::collections::BTreeSet;

use adk_core::{
    Event, EventKind, Status, StoreError,
    event::{Coverage, Topic},
    store::Query,
    summary::{Standing, Summary},
};
use adk_internal::now_ms;

use super::Chat;
use crate::{
    failure::Failure,
    sessions::list,
    show::{describe::count, line::Line, markdown, screen, style::Tone, terminal},
};

/// How far back the last message is looked for.
pub(super) const RECENT_EVENTS: usize = 1_000;
const REPLY_LINES: usize = 6;

impl Chat<'_> {
    /// Says that the session is new, or where it was left.
    pub(super) async fn introduce(&self) -> Result<(), Failure> {
        let id = &self.key().id;
        if !self.store.has(self.key()).await? {
            terminal::say(Tone::Quiet, &format!("Session {id} is new."));
            return Ok(());
        }
        let latest = Query::public().newest_first().limit(RECENT_EVENTS);
        let (recent, summary) =
            (self.store.sessions.read(self.key(), latest).await?, self.summary().await?);
        let when = recent.first().map(|event| format!(", {}", ago(event.time_ms)));
        let heading =
            Line::new(Tone::Quiet, &format!("Session {id}{}: ", when.unwrap_or_default()));
        terminal::show(&[heading.then(&list::title(&summary))]);
        if let Some(start) = recent.iter().position(|event| event.begins_turn()) {
            terminal::show(&last_exchange(recent[..=start].iter().map(|event| &**event)));
        }

        let ending = recent.iter().find_map(|event| match &event.kind {
            EventKind::Ended(outcome) if event.branch.is_none() => Some(outcome),
            _ => None,
        });
        let waits = "A call waits. /resume shows for what.";
        let left_open: &str = match summary.standing() {
            Some(Standing::Ended(Status::Waiting)) => {
                &format!("{waits}{}", self.fate_of_what_waits())
            }
            _ if summary.has_waiting_call() => waits,
            Some(Standing::Unfinished) => {
                "The last turn was interrupted, or is running elsewhere. /resume goes on with it."
            }
            Some(Standing::Parked | Standing::Ended(Status::Cancelled)) => {
                "The last turn did not finish. /resume goes on with it."
            }
            Some(Standing::Ended(Status::Failed)) if ending.is_some_and(|it| it.is_resumable()) => {
                "The last turn failed. /show says why, and /resume tries again."
            }
            Some(Standing::Ended(Status::Failed)) => "The last turn failed. /show says why.",
            _ => "",
        };
        if !left_open.is_empty() {
            terminal::say(Tone::Warning, left_open);
        }
        self.warn_of_doubts(&summary);
        let allowed = Vec::from_iter(self.allowed_tools().await?).join(", ");
        if !allowed.is_empty() {
            terminal::say(
                Tone::Quiet,
                &format!("Always allowed, until you /withdraw it: {allowed}"),
            );
        }
        Ok(())
    }

    pub(super) async fn summary(&self) -> Result<Summary, StoreError> {
        Summary::read(&*self.store.sessions, self.key()).await
    }

    pub(super) fn warn_of_doubts(&self, summary: &Summary) {
        // Settling takes a run, and so a turn.
        let when = if summary.standing().is_some() { "" } else { ", after your next message" };
        for call in summary.in_doubt() {
            let advice = format!(
                "Call {call} may or may not have taken effect. Once you know{when}: \
                 /settle {call}=happened (or =not-happened)"
            );
            terminal::say(Tone::Error, &advice);
        }
    }

    /// Returns the tools that a person has allowed for the whole session.
    pub(super) async fn allowed_tools(&self) -> Result<BTreeSet<String>, StoreError> {
        let events =
            match self.store.sessions.read(self.key(), Query::topic(Topic::allowances())).await {
                Err(StoreError::NotFound(_)) => Vec::new(),
                events => events?,
            };
        let mut tools = BTreeSet::new();
        for event in events {
            match &event.kind {
                EventKind::Allowed(it) if it.covers == Coverage::Session => {
                    tools.insert(it.tool.clone())
                }
                EventKind::Allowed(it) => tools.remove(&it.tool),
                _ => false,
            };
        }
        Ok(tools)
    }
}

/// Returns the start of a turn's message and of its last reply, from its events, the latest first.
fn last_exchange<'a>(events: impl Iterator<Item = &'a Event>) -> Vec<Line> {
    let (mut message, mut reply) = (String::new(), String::new());
    for event in events.filter(|event| event.branch.is_none()) {
        match &event.kind {
            EventKind::Input(input) if input.takes_up.is_none() => message = input.message.text(),
            EventKind::Reply(it) if it.rejected.is_none() && reply.trim().is_empty() => {
                reply = it.message.text();
            }
            _ => {}
        }
    }
    let width = screen::width().saturating_sub(2);
    let mut lines = markdown::render(&reply, width, screen::has_colour()).lines;
    if lines.len() > REPLY_LINES {
        lines.truncate(REPLY_LINES - 1);
        lines.push(Line::new(Tone::Quiet, "… /show has the rest"));
    }
    if !message.trim().is_empty() {
        lines.insert(0, Line::new(Tone::Strong, &format!("You: {}", terminal::one_line(&message))));
    }
    lines.iter().map(|line| Line::new(Tone::Quiet, "│ ").then(&line.cut(width))).collect()
}

pub(super) fn ago(time_ms: u64) -> String {
    let time = match now_ms().saturating_sub(time_ms) / 60_000 {
        0 => return "just now".into(),
        minutes @ ..60 => count(minutes, "minute"),
        minutes @ ..1_440 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1_440, "day"),
    };
    format!("{time} ago")
}
