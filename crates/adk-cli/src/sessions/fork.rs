//! `adk sessions fork`: makes a session from the first turns of another.

use std::io::{IsTerminal, stderr};

use adk_core::{EventKind, SessionKey, store::Query};
use adk_internal::random_id;
use serde_json::json;

use crate::{
    failure::Failure,
    show::{describe::Detail, events, line::Line, screen, style::Tone, terminal},
    wiring::{Setup, Store},
};

/// The most effects of undone turns that are printed. They are the latest.
const NAMED_EFFECTS: usize = 20;

pub(crate) async fn execute(
    setup: &Setup,
    store: &Store,
    from: &SessionKey,
    id: Option<String>,
    turns: Option<u64>,
) -> Result<(), Failure> {
    let key = SessionKey::new(&*from.app, &*from.user, id.unwrap_or_else(random_id));
    let forked = adk_runner::fork(store.sessions.clone(), from, &key.id, turns).await?;
    if setup.flags.json {
        terminal::json(&json!({
            "app": key.app,
            "user": key.user,
            "session": key.id,
            "turns": forked.turns,
            "undone_turns": forked.undone_turns,
        }));
        return Ok(());
    }

    if let Some((tone, text)) = events::describe(&EventKind::Forked(forked), Detail::Brief) {
        terminal::note(tone, &text);
    }
    name_effects(store, &key).await?;
    terminal::line(Tone::Plain, &key.id);
    Ok(())
}

/// Names the calls of undone turns that a new fork has carried over, and tells whether it has any.
pub(crate) async fn name_effects(store: &Store, fork: &SessionKey) -> Result<bool, Failure> {
    let end =
        store.sessions.read(fork, Query::public().newest_first().limit(NAMED_EFFECTS + 1)).await?;
    let carried = end.iter().map(|event| &event.kind);
    let carried: Vec<_> =
        carried.take_while(|kind| matches!(kind, EventKind::Carried(_))).collect();
    let width = if stderr().is_terminal() { screen::width().max(120) } else { usize::MAX };
    for kind in carried.iter().take(NAMED_EFFECTS).rev() {
        if let Some((tone, text)) = events::describe(kind, Detail::Brief) {
            terminal::show(&[Line::new(tone, &text).cut(width)]);
        }
    }
    if carried.len() > NAMED_EFFECTS {
        terminal::note(Tone::Warning, "`adk sessions show` has more calls that are not undone.");
    }
    Ok(!carried.is_empty())
}
