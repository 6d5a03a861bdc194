//! The loop with its defaults. A long session has the window off, so that it is sent whole, as the
//! peers send it.

use adk_core::MemoryStore;
use adk_model::Route;
use adk_session::SqliteStore;
use anyhow::Result;
use workload::chat::{Job, MODEL};

const TURNS_IN_THE_WINDOW: usize = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let mut agent = ours::agent(Route::local(&job.url, MODEL).build()?);
    if job.turns > TURNS_IN_THE_WINDOW {
        agent = agent.window(None);
    }
    let agent = match &job.file {
        Some(file) => agent.store(SqliteStore::open(file).await?),
        None => agent.store(MemoryStore::new()),
    };
    let session = agent.build()?.session("bench");
    job.run(async |number| ours::turn(&session, number).await).await
}
