//! The next turn of a stored session, with a fixed window: `stored FILE EVENTS` makes the session,
//! and `stored FILE` times turns in it.
//!
//! The model is in this process, so that no cost of the socket hides a difference.

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use adk_core::{
    MemoryStore, ModelResponse, Role, ScriptedModel, SessionStore,
    store::{Commit, Query},
};
use adk_runner::{Session, Window};
use adk_session::SqliteStore;
use anyhow::{Context, Result, ensure};
use workload::{chat, cpu, ms};

/// The window jumps every nine turns, so these cover each of its sizes twice.
const TURNS: usize = 18;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let store = SqliteStore::open(env::args().nth(1).context("give a file")?).await?;
    match env::args().nth(2) {
        Some(events) => fill(&store, events.parse()?).await?,
        None => time(&store).await?,
    }
    store.close().await;
    Ok(())
}

fn session(store: impl SessionStore + 'static, first_order: usize) -> Result<Session> {
    let order = AtomicUsize::new(first_order);
    let model = ScriptedModel::from_fn(move |request| {
        Ok(if request.messages.last().is_some_and(|last| last.role() == Role::Tool) {
            ModelResponse::text(chat::reply().collect::<String>())
        } else {
            let arguments = chat::arguments(order.fetch_add(1, Ordering::Relaxed));
            ModelResponse::calls([(chat::TOOLS[0], arguments)])
        })
    });
    Ok(ours::agent(model).window(Window::default()).store(store).build()?.session("bench"))
}

/// Takes real turns, in memory because that is quicker, and copies their events.
async fn fill(store: &SqliteStore, events: usize) -> Result<()> {
    let memory = Arc::new(MemoryStore::new());
    let session = session(memory.clone(), 0)?;
    let writer = store.open(session.key()).await?;
    let mut log = Vec::new();
    while log.len() < events {
        ours::turn(&session, log.len()).await?;
        log.extend(memory.read(session.key(), Query::all().after(log.len() as u64)).await?);
    }
    Ok(writer.append(&log, Commit::Synced).await?)
}

/// Each turn has a new agent, which must read the session from the file.
async fn time(store: &SqliteStore) -> Result<()> {
    let mut spent = Duration::ZERO;
    for number in 0..TURNS {
        let session = session(store.clone(), number)?;
        let began = cpu();
        let reply = ours::turn(&session, number).await?;
        spent += cpu() - began;
        ensure!(reply == chat::reply().collect::<String>(), "turn {number} ended with {reply:?}");
    }
    println!("{}", serde_json::json!({"time": ms(spent) / TURNS as f64}));
    Ok(())
}
