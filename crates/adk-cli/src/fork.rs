//! `adk sessions fork`: makes a session from the first turns of another.

use adk_core::{EventKind, SessionKey, internal::random_id, store::Query};
use serde_json::json;

use crate::{
    failure::Failure,
    show::{
        describe::{self, Detail},
        terminal::{self, Tone},
    },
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

    let end =
        store.sessions.read(&key, Query::public().newest_first().limit(NAMED_EFFECTS + 1)).await?;
    let carried = end.iter().map(|event| &event.kind);
    let carried: Vec<_> =
        carried.take_while(|kind| matches!(kind, EventKind::Carried(_))).collect();
    let named = carried.iter().copied().take(NAMED_EFFECTS).rev();
    for kind in [&EventKind::Forked(forked)].into_iter().chain(named) {
        if let Some((tone, text)) = describe::activity(kind, Detail::Brief) {
            terminal::note(tone, &text);
        }
    }
    if carried.len() > NAMED_EFFECTS {
        terminal::note(Tone::Warning, "`adk sessions show` has more calls that are not undone.");
    }
    terminal::line(Tone::Plain, &key.id);
    Ok(())
}
