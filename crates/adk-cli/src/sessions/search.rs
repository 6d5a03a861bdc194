//! `adk sessions search`: finds what was said in stored sessions.

use adk_core::{
    Role,
    store::{Hit, Search},
};
use clap::builder::RangedU64ValueParser;

use super::select::filter;
use crate::{
    failure::Failure,
    show::{style::Tone, terminal, time},
    wiring::{Setup, Store},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The words to look for, as plain text
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// More words. They are apart from the first, which would take the flags after it for words.
    #[arg(hide = true)]
    more: Vec<String>,
    /// The most messages to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=Search::MAX_LIMIT as u64))]
    limit: usize,
}

pub(crate) async fn execute(setup: &Setup, store: &Store, options: Options) -> Result<(), Failure> {
    let query = format!("{} {}", options.query, options.more.join(" "));
    let mut search = Search::new(query).limit(options.limit);
    search.filter = filter(setup);
    search.filter.id.clone_from(&setup.flags.session);
    let hits = store.sessions.search(&search).await?;
    if setup.flags.json {
        hits.iter().for_each(terminal::json);
    } else if hits.is_empty() {
        terminal::note(Tone::Quiet, &format!("No messages were found in {}.", store.place));
    } else {
        hits.iter().for_each(print);
    }
    Ok(())
}

fn print(hit: &Hit) {
    let Hit { app, user, session, seq, .. } = hit;
    let place = format!("{session} (app {app}, user {user}), event {seq}, {}", time(hit.time_ms));
    terminal::line(Tone::Strong, &place);
    let speaker = if hit.role == Role::User { "user" } else { "assistant" };
    terminal::line(Tone::Plain, &format!("    {speaker}: {}", terminal::one_line(&hit.text)));
}
