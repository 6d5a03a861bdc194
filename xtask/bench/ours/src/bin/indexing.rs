//! What the text index adds to a step in SQLite: `indexing FOLDER`.
//!
//! Two files get the same messages. In one they belong to a delegated Task, so they are not indexed.

use std::{env, ops::Range, path::PathBuf, time::Duration};

use adk_core::{
    SessionKey, SessionStore,
    store::{Commit, Search},
};
use adk_session::SqliteStore;
use anyhow::{Context, Result, ensure};
use ours::prose::words;
use workload::{chat::REPLY_DELTAS, cpu, ms};

/// Enough for the index to merge its segments several times.
const SESSIONS: u64 = 100;
const TURNS: u64 = 50;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let folder = PathBuf::from(env::args().nth(1).context("give a folder")?);
    let indexed = SqliteStore::open(folder.join("indexed")).await?;
    let plain = SqliteStore::open(folder.join("plain")).await?;
    let mut added = 0.0;
    for session in 0..SESSIONS {
        let seeds = session * TURNS..(session + 1) * TURNS;
        added += ms(write(&indexed, seeds.clone(), None).await?);
        added -= ms(write(&plain, seeds, Some("task")).await?);
    }
    let first = Search::new(words(0, 12));
    ensure!(indexed.search(&first).await?.iter().any(|hit| hit.text == first.query));
    ensure!(plain.search(&first).await?.is_empty());
    println!("{}", serde_json::json!({"added": added / (2 * SESSIONS * TURNS) as f64}));
    Ok(())
}

/// Writes a session with a turn for each seed, and returns the CPU time of its appends.
async fn write(store: &SqliteStore, seeds: Range<u64>, branch: Option<&str>) -> Result<Duration> {
    let writer = store.open(&SessionKey::new("bench", "local", seeds.start.to_string())).await?;
    let mut spent = Duration::ZERO;
    for (turn, seed) in (0..).zip(seeds) {
        let events = ours::exchange(turn, words(2 * seed, 12), words(2 * seed + 1, REPLY_DELTAS));
        for (mut event, commit) in events.into_iter().zip([Commit::Written, Commit::Synced]) {
            event.branch = branch.map(Into::into);
            let began = cpu();
            writer.append(&[event.into()], commit).await?;
            spent += cpu() - began;
        }
    }
    Ok(spent)
}
