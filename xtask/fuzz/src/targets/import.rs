//! An export or, after a `G`, the events of a google-adk database, a line each.
//!
//! Whatever is imported is exported and imported again, and then continued.

use std::{fs, path::Path};

use adk_core::{
    FnTool, MemoryStore, ModelResponse, ScriptedModel, SessionKey, SessionStore, store::Query,
};
use adk_runner::{Agent, Resume, RunError};
use adk_session::{export, import};
use anyhow::{Result, ensure};
use serde_json::Value;

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, store) = (folder.path().join("file"), MemoryStore::new());
    let google = input.strip_prefix(b"G");
    match google {
        Some(events) => database(&path, events)?,
        None => fs::write(&path, input)?,
    }
    let Ok(report) = import(&store, &path).await else { return Ok(()) };
    for key in &report.imported {
        let copy = MemoryStore::new();
        export(&store, key, fs::File::create(&path)?).await?;
        let again = import(&copy, &path).await?;
        ensure!(again.is_complete(), "the export does not import: {again:?}");
        let (first, second) = (store.read(key, Query::all()), copy.read(key, Query::all()));
        ensure!(second.await?.starts_with(&first.await?), "the export changed the events");

        for run in carry_on(&store, key).await? {
            // An edited export may hold a history that models refuse. One that we made may not.
            let refused = google.is_some() && matches!(run, RunError::Model(_));
            ensure!(!refused && run != RunError::Aborted, "the session cannot go on: {run}");
        }
    }
    Ok(())
}

/// Resumes the session and runs a turn, and returns their errors.
async fn carry_on(store: &MemoryStore, key: &SessionKey) -> Result<Vec<RunError>> {
    let model = ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Done.")));
    let send = || FnTool::new("send", "Sends.", |arguments: Value, _| async { Ok(arguments) });
    let helper = Agent::builder(model.clone()).name("helper").tool(send());
    let helper = helper.task(adk_runner::Task::new()).build()?;
    let agent = Agent::builder(model).store(store.clone()).tool(send()).delegate(helper).build()?;
    let session = agent.session(&key.id).app(&key.app).user(&key.user);
    let runs = [session.resume(Resume::new().approve_all()).await, session.run("Go on.").await];
    Ok(runs.into_iter().filter_map(Result::err).collect())
}

fn database(path: &Path, events: &[u8]) -> Result<()> {
    let database = rusqlite::Connection::open(path)?;
    database.execute_batch(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN;
         CREATE TABLE app_states (app_name, state);
         CREATE TABLE user_states (app_name, user_id, state);
         CREATE TABLE sessions (app_name, user_id, id, state, update_time);
         CREATE TABLE events (app_name, user_id, session_id, timestamp, event_data);
         INSERT INTO sessions VALUES ('a', 'u', 's', '{}', 1.5)",
    )?;
    for event in String::from_utf8_lossy(events).lines() {
        database.execute("INSERT INTO events VALUES ('a', 'u', 's', 1.5, ?)", [event])?;
    }
    Ok(database.execute_batch("COMMIT")?)
}
