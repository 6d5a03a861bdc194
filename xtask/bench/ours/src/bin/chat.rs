//! The loop with its defaults, but for the window, which the peers lack.

use adk_core::MemoryStore;
use adk_model::Route;
use adk_session::SqliteStore;
use anyhow::Result;
use workload::chat::{Job, MODEL};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let agent = ours::agent(Route::local(&job.url, MODEL).build()?).window(None);
    let agent = match &job.file {
        Some(file) => agent.store(SqliteStore::open(file).await?),
        None => agent.store(MemoryStore::new()),
    };
    let session = agent.build()?.session("bench");
    job.run(async |number| ours::turn(&session, number).await).await
}
