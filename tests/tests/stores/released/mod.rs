//! Databases that a released version wrote must open and continue in every later one.
//!
//! A folder such as `format-1` never changes. For a new format, write a new folder and add it to
//! `FORMATS`: set `ADK_WRITE_FIXTURES` to its absolute path, and run the ignored test
//! `what_this_version_writes`.

pub(crate) mod approval;
mod cpython;
mod team;
mod workflows;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use adk_core::{FnTool, MemoryStore, SessionStore, store::SessionFilter};
use adk_monty::{MontyExecutorBuilder, Worker};
use adk_session::SqliteStore;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::postgres::Database;

const FORMATS: [u32; 2] = [1, 2];
const LATEST: u32 = FORMATS[FORMATS.len() - 1];

/// The letters that `send` has sent.
type Sent = Arc<Mutex<Vec<Value>>>;

fn send(sent: &Sent) -> FnTool<adk_core::State> {
    let sent = sent.clone();
    FnTool::new("send", "Sends a letter.", move |letter: adk_core::State, _| {
        sent.lock().unwrap().push(json!(letter));
        async { Ok("sent") }
    })
}

fn monty() -> MontyExecutorBuilder {
    MontyExecutorBuilder::new().worker(Worker::at(env!("CARGO_BIN_EXE_python_worker")))
}

async fn begin(store: Arc<dyn SessionStore>) {
    approval::begin(store.clone()).await;
    team::begin(&store).await;
    workflows::begin(&store).await;
    cpython::begin(&store).await;
}

/// Continues every session but that of CPython, which needs outside programs.
async fn carry_on(store: &Arc<dyn SessionStore>, format: u32) {
    approval::carry_on(store.clone()).await;
    if format >= 2 {
        team::carry_on(store).await;
        workflows::carry_on(store).await;
    }
}

fn released(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/format-{format}"))
}

async fn from_sqlite(fixtures: &Path) -> (Arc<dyn SessionStore>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    fs::write(&path, fs::read(fixtures.join("sessions.sqlite3")).unwrap()).unwrap();
    (Arc::new(SqliteStore::open(path).await.unwrap()), folder)
}

async fn from_postgres(fixtures: &Path) -> (Arc<dyn SessionStore>, Database) {
    let database = Database::new().await;
    database.run(&fs::read_to_string(fixtures.join("postgres.dump")).unwrap()).await;
    (Arc::new(database.store().await), database)
}

async fn from_export(fixtures: &Path) -> Arc<dyn SessionStore> {
    let store = MemoryStore::new();
    let report = adk_session::import(&store, fixtures.join("export.jsonl")).await.unwrap();
    assert!(report.is_complete(), "{report}");
    Arc::new(store)
}

async fn carry_on_in_every_form(fixtures: &Path, format: u32) {
    let (sqlite, _folder) = from_sqlite(fixtures).await;
    let (postgres, _database) = from_postgres(fixtures).await;
    for store in [sqlite, postgres, from_export(fixtures).await] {
        carry_on(&store, format).await;
        if format >= 2 {
            cpython::carry_on(&store).await;
        }
    }
}

#[tokio::test]
async fn released_sqlite_files_continue() {
    for format in FORMATS {
        let (store, _folder) = from_sqlite(&released(format)).await;
        carry_on(&store, format).await;
    }
}

#[tokio::test]
async fn released_exports_continue() {
    for format in FORMATS {
        carry_on(&from_export(&released(format)).await, format).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, bubblewrap and Python"]
async fn all_that_was_released_continues_in_every_form() {
    for format in FORMATS {
        carry_on_in_every_form(&released(format), format).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, pg_dump, bubblewrap and Python"]
async fn what_this_version_writes_continues() {
    let scratch = tempfile::tempdir().unwrap();
    let folder =
        env::var_os("ADK_WRITE_FIXTURES").map_or(scratch.path().join("new"), PathBuf::from);
    fs::create_dir(&folder).expect("the folder of fixtures must be new");

    let sqlite = SqliteStore::open(folder.join("sessions.sqlite3")).await.unwrap();
    begin(Arc::new(sqlite.clone())).await;
    let export = fs::File::create(folder.join("export.jsonl")).unwrap();
    for session in sqlite.list(&SessionFilter::default()).await.unwrap() {
        adk_session::export(&sqlite, &session.key, &export).await.unwrap();
    }
    sqlite.close().await;
    fs::remove_dir(folder.join("sessions.sqlite3-locks")).unwrap();

    let database = Database::new().await;
    begin(Arc::new(database.store().await)).await;
    let program =
        database.value("SELECT setting || '/pg_dump' FROM pg_config WHERE name = 'BINDIR'").await;
    let dump =
        Command::new(program).args(["--inserts", "--no-owner", &database.url]).output().unwrap();
    assert!(dump.status.success(), "{dump:?}");
    // Comments, settings and the commands of psql differ between releases of the server.
    let is_plain =
        |line: &&str| !line.is_empty() && !["--", "\\", "SET "].iter().any(|s| line.starts_with(s));
    let dump = String::from_utf8(dump.stdout).unwrap();
    let lines: Vec<_> = dump.lines().filter(is_plain).collect();
    fs::write(folder.join("postgres.dump"), lines.join("\n") + "\n").unwrap();

    carry_on_in_every_form(&folder, LATEST).await;
}
