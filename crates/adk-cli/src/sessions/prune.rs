//! `adk sessions prune`: deletes old sessions.

use adk_core::SessionKey;
use adk_session::{Prune, Pruned};
use jiff::{Span, Timestamp, tz::TimeZone};
use serde_json::json;

use super::select::filter;
use crate::{
    failure::Failure,
    files,
    show::{style::Tone, terminal, time},
    wiring::{Setup, Store},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// How long a session must have been unchanged, such as 12h, 30d or 6mo
    #[arg(long = "older-than", value_name = "AGE", value_parser = time_before_now)]
    before_ms: u64,
    /// Say what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

fn time_before_now(age: &str) -> Result<u64, &'static str> {
    let span = age.trim().parse::<Span>().ok().filter(|span| !span.is_negative());
    let then = span
        .and_then(|span| Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(span).ok());
    let then = then.ok_or("write a number and a unit, such as 12h, 30d or 6mo")?;
    Ok(then.timestamp().as_millisecond().try_into().unwrap_or(0))
}

pub(crate) async fn execute(setup: &Setup, store: &Store, options: Options) -> Result<(), Failure> {
    let Options { before_ms, dry_run } = options;
    let mut filter = filter(setup);
    filter.id.clone_from(&setup.flags.session);
    let (mut deleted, mut kept) = (0, 0);
    let report = |key: &SessionKey, pruned| {
        let reason = if let Pruned::Kept(reason) = pruned { Some(reason) } else { None };
        *(if reason.is_some() { &mut kept } else { &mut deleted }) += 1;
        match reason {
            _ if setup.flags.json => {
                let SessionKey { app, user, id, .. } = key;
                terminal::json(&json!({"app": app, "user": user, "id": id, "kept": reason}));
            }
            Some(reason) => terminal::line(Tone::Warning, &format!("Kept {key}: {reason}.")),
            None if dry_run => terminal::line(Tone::Plain, &format!("Would delete {key}.")),
            None => files::note_copies(key),
        }
    };
    let pruned = Prune::new(filter, before_ms).dry_run(dry_run).run(&*store.sessions, report).await;
    let (verb, since) = (if dry_run { "Would delete" } else { "Deleted" }, time(before_ms));
    let all = deleted + kept;
    let summary =
        format!("{verb} {deleted} of the {all} sessions that have not changed since {since}.");
    terminal::note(Tone::Plain, &summary);
    Ok(pruned?)
}
