//! `adk sessions list`.

use adk_core::{
    SessionKey, StoreError,
    store::{Page, PageRequest, listed_json, listed_summary},
    summary::{Standing, Summary},
};

use super::select::filter;
use crate::{
    failure::Failure,
    show::{line::Line, style::Tone, terminal, time},
    wiring::{Setup, Store},
};

const TABLE_ROWS: usize = 1_000;
const TITLE_COLUMNS: usize = 40;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The most sessions to print, newest first [default: 1000, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only those whose latest turn is like this, such as waiting, parked or failed
    #[arg(long, value_name = "STATUS")]
    status: Option<Standing>,
}

pub(crate) async fn execute(setup: &Setup, store: &Store, options: Options) -> Result<(), Failure> {
    let usual = if setup.flags.json { usize::MAX } else { TABLE_ROWS };
    let mut request = PageRequest::new(filter(setup), options.limit.unwrap_or(usual));
    request.standing = options.status;
    let Page { sessions, total, .. } = store.sessions.page(&request).await?;
    let left_out = total.saturating_sub(request.limit as u64);

    let mut rows =
        vec![["SESSION", "APP", "USER", "EVENTS", "UPDATED", "TITLE", "STATE"].map(Into::into)];
    for info in sessions {
        let summary = match listed_summary(&*store.sessions, &info).await {
            Err(StoreError::NotFound(_)) => continue,
            summary => summary?,
        };
        if setup.flags.json {
            terminal::json(&listed_json(&info, &summary));
        } else {
            let SessionKey { id, app, user, .. } = info.key;
            let state = state(&summary, info.outline.wakes_at_ms());
            let (events, title) = (info.events.to_string(), title(&summary).to_string());
            rows.push([id, app, user, events, time(info.updated_ms), title, state]);
        }
    }
    if rows.len() > 1 {
        terminal::table(&rows);
    } else if total == 0 && !setup.flags.json {
        terminal::note(Tone::Quiet, &format!("No sessions were found in {}.", store.place));
    }
    if left_out > 0 {
        terminal::note(
            Tone::Quiet,
            &format!("{left_out} more are older; --limit {total} shows all."),
        );
    }
    Ok(())
}

pub(crate) fn title(summary: &Summary) -> Line {
    let title = terminal::one_line(summary.title().unwrap_or_default());
    Line::new(Tone::Plain, &title).cut(TITLE_COLUMNS)
}

/// Says how a session's latest turn stands, when it goes on, and how many calls are in doubt.
pub(crate) fn state(summary: &Summary, due_ms: Option<u64>) -> String {
    let mut state = summary.standing().map(|standing| standing.to_string()).unwrap_or_default();
    if let Some(due_ms) = due_ms {
        state += &format!(", due {}", time(due_ms));
    }
    match summary.in_doubt().len() {
        0 => state,
        doubts => format!("{state}, {doubts} in doubt"),
    }
}
