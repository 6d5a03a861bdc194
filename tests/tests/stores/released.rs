//! Databases that a released version wrote must open and continue in every later one.
//!
//! `format-1` never changes. For a new format, write a new folder and add it to `FOLDERS`:
//! set `ADK_WRITE_FIXTURES` to its absolute path, and run the ignored test `what_this_version_writes`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use adk_code::CodeToolset;
use adk_core::{EventKind, FnTool, ScriptedModel, SessionStore, Status, store::Search};
use adk_monty::{MontyExecutorBuilder, Worker};
use adk_runner::{Agent, Input, Resume, Session};
use adk_session::SqliteStore;
use serde_json::{Value, json};

use crate::{LONG, key, log, postgres::Database, state};

const FOLDERS: [&str; 1] = ["format-1"];

type Sent = Arc<Mutex<Vec<Value>>>;

fn folders() -> [PathBuf; FOLDERS.len()] {
    FOLDERS.map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores").join(name))
}

fn session(store: &Arc<dyn SessionStore>, model: &ScriptedModel, sent: &Sent) -> Session {
    let python =
        MontyExecutorBuilder::new().worker(Worker::at(env!("CARGO_BIN_EXE_python_worker")));
    let code = CodeToolset::builder(python.build_repl_factory().unwrap()).timeout(LONG);
    let sent = sent.clone();
    let send = FnTool::new("send", "Sends a letter.", move |letter: adk_core::State, _| {
        sent.lock().unwrap().push(json!(letter));
        async { Ok("sent") }
    });
    let agent = Agent::builder(model.clone()).name("app").store(store.clone());
    let agent = agent.toolset(code.build().unwrap()).tool(send.needs_approval());
    agent.build().unwrap().session("s").user("ann")
}

fn first_input() -> Input {
    let input = Input::new("Remember the primes.").key("first");
    input.state("topic", "primes").state("user:name", "Zoë").state("app:version", 1)
}

/// Leaves two finished turns, with Python state and an effect, and a third that waits.
async fn begin(store: Arc<dyn SessionStore>) {
    let code = "primes = [2, 3, 5, 7]\ndef total():\n    return sum(primes)\ntotal()";
    let model =
        (ScriptedModel::new().call("execute_code", json!({"code": code})).say("They make 17."))
            .call("send", json!({"to": "Bo"}))
            .say("Bo has it.")
            .call("execute_code", json!({"code": "primes.append(11)"}))
            .call("send", json!({"to": "Cy"}));
    let session = session(&store, &model, &Sent::default());
    assert_eq!(session.run(first_input()).await.unwrap().status, Status::Completed);
    assert_eq!(session.run("Tell Bo.").await.unwrap().status, Status::Waiting);
    assert_eq!(
        session.resume(Resume::new().approve_all()).await.unwrap().status,
        Status::Completed
    );
    assert_eq!(session.run("Add one, and tell Cy.").await.unwrap().status, Status::Waiting);
}

/// Checks that everything that `begin` left is there, and takes the conversation on.
pub(crate) async fn carry_on(store: Arc<dyn SessionStore>) {
    let expected = json!({"topic": "primes", "user:name": "Zoë", "app:version": 1});
    assert_eq!(store.state(&key("s")).await.unwrap(), state(expected));
    let hits = store.search(&Search::new("remembering a prime").user("ann")).await.unwrap();
    assert_eq!((hits[0].seq, &*hits[0].text), (1, "Remember the primes."));
    let before = log(&*store, &key("s")).await;
    assert_eq!(
        before.iter().filter(|event| matches!(event.kind, EventKind::Receipt(_))).count(),
        3
    );

    let model =
        ScriptedModel::new().call("execute_code", json!({"code": "total() * 1000"})).say("Done.");
    let sent = Sent::default();
    let session = session(&store, &model, &sent);
    assert_eq!(session.run(first_input()).await.unwrap().text, "They make 17.");
    let waiting = session.resume(Resume::new()).await.unwrap().waiting;
    let outcome = session.resume(Resume::new().approve(&waiting[0].call.id)).await.unwrap();

    assert_eq!((outcome.status, &*outcome.text), (Status::Completed, "Done."));
    assert_eq!(*sent.lock().unwrap(), [json!({"to": "Cy"})]);
    let messages = model.requests().pop().unwrap().messages;
    assert!(messages.iter().any(|message| message.text() == "Bo has it."));
    crate::assert_says(messages.last().unwrap().results().next().unwrap().text(), "28000");
    assert!(log(&*store, &key("s")).await.starts_with(&before));
}

async fn carry_on_from_sqlite(fixtures: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    fs::write(&path, fs::read(fixtures.join("sessions.sqlite3")).unwrap()).unwrap();
    carry_on(Arc::new(SqliteStore::open(path).await.unwrap())).await;
}

async fn carry_on_from_postgres(fixtures: &Path) {
    let database = Database::new().await;
    database.run(&fs::read_to_string(fixtures.join("postgres.dump")).unwrap()).await;
    carry_on(Arc::new(database.store().await)).await;
}

async fn carry_on_from_export(fixtures: &Path) {
    let store = adk_core::MemoryStore::new();
    let report = adk_session::import(&store, fixtures.join("export.jsonl")).await.unwrap();
    assert_eq!(report.to_string(), "imported 1 session");
    carry_on(Arc::new(store)).await;
}

#[tokio::test]
async fn released_sqlite_files_continue() {
    for folder in folders() {
        carry_on_from_sqlite(&folder).await;
    }
}

#[tokio::test]
async fn released_exports_continue() {
    for folder in folders() {
        carry_on_from_export(&folder).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn released_postgres_dumps_continue() {
    for folder in folders() {
        carry_on_from_postgres(&folder).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and pg_dump"]
async fn what_this_version_writes_continues() {
    let scratch = tempfile::tempdir().unwrap();
    let folder =
        env::var_os("ADK_WRITE_FIXTURES").map_or(scratch.path().join("new"), PathBuf::from);
    fs::create_dir(&folder).expect("the folder of fixtures must be new");

    let sqlite = SqliteStore::open(folder.join("sessions.sqlite3")).await.unwrap();
    begin(Arc::new(sqlite.clone())).await;
    let export = fs::File::create(folder.join("export.jsonl")).unwrap();
    adk_session::export(&sqlite, &key("s"), export).await.unwrap();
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

    carry_on_from_sqlite(&folder).await;
    carry_on_from_export(&folder).await;
    carry_on_from_postgres(&folder).await;
}
