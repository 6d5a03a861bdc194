//! Searches in many sessions: `search STORE SESSIONS` makes them, and `search STORE` times searches.
//!
//! The store is a file or, with the feature `postgres`, a URL.

use std::{env, sync::Arc, time::Instant};

use adk_core::{
    SessionKey, SessionStore,
    store::{Commit, Search, SessionFilter},
};
use adk_session::SqliteStore;
use anyhow::{Context, Result, ensure};
use ours::prose::words;
use serde_json::json;
use workload::ms;

const USERS: u64 = 1_000;
const TURNS: u64 = 3;
const SEARCHES: usize = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let place = env::args().nth(1).context("give a store")?;
    #[cfg(feature = "postgres")]
    if place.starts_with("postgres://") {
        return run(&adk_session::PostgresStore::builder(&place).connect().await?).await;
    }
    let store = SqliteStore::open(place).await?;
    run(&store).await?;
    store.close().await;
    Ok(())
}

async fn run(store: &dyn SessionStore) -> Result<()> {
    if let Some(sessions) = env::args().nth(2) {
        return fill(store, sessions.parse()?).await;
    }
    let sessions = store.list(&SessionFilter::default()).await?.len() as u64;
    let (everyone, found) = time(store, sessions, false).await?;
    let (own, _) = time(store, sessions, true).await?;
    println!("{}", json!({"everyone": everyone, "own": own, "found": found}));
    Ok(())
}

fn key(session: u64) -> SessionKey {
    SessionKey::new("bench", format!("user-{}", session % USERS), session.to_string())
}

fn question(session: u64, turn: u64) -> String {
    words(2 * (session * TURNS + turn), 12)
}

async fn fill(store: &dyn SessionStore, sessions: u64) -> Result<()> {
    for session in 0..sessions {
        let turns = (0..TURNS).flat_map(|turn| {
            let answer = words(2 * (session * TURNS + turn) + 1, 60);
            ours::exchange(turn, question(session, turn), answer)
        });
        let events: Vec<_> = turns.map(Arc::new).collect();
        store.open(&key(session)).await?.append(&events, Commit::Written).await?;
    }
    Ok(())
}

/// Searches for questions that were asked. Returns the 95th percentile of the time, and the
/// percentage of searches that had their question among the hits.
async fn time(store: &dyn SessionStore, sessions: u64, by_user: bool) -> Result<(f64, usize)> {
    let mut random = fastrand::Rng::with_seed(by_user.into());
    let (mut times, mut found) = (Vec::new(), 0);
    for _ in 0..SEARCHES {
        let session = random.u64(..sessions);
        let (key, question) = (key(session), question(session, random.u64(..TURNS)));
        let search = Search::new(&question).app(&key.app);
        let search = if by_user { search.user(&key.user) } else { search };
        let began = Instant::now();
        let hits = store.search(&search).await?;
        times.push(ms(began.elapsed()));
        ensure!(!hits.is_empty(), "nothing was found for {question:?}");
        ensure!(!by_user || hits.iter().all(|hit| hit.user == key.user), "{search:?}: {hits:?}");
        found += usize::from(hits.iter().any(|hit| hit.text == question));
    }
    times.sort_by(f64::total_cmp);
    Ok((times[SEARCHES * 95 / 100 - 1], found * 100 / SEARCHES))
}
