//! The text index where the contract does not reach: older programs, raw files, forks, no index.

use std::sync::Arc;

use adk_core::{
    Event, MemoryStore, ModelResponse, ScriptedModel, SessionKey, SessionStore, State, StoreError,
    async_trait,
    store::{Query, Search, SessionFilter, SessionInfo, SessionWriter, Signal},
};
use adk_runner::Agent;
use adk_session::SqliteStore;
use futures_util::future::join_all;
use rusqlite::Connection;

use crate::{files, key, postgres::Database, said, write};

async fn count(store: &dyn SessionStore, query: &str) -> usize {
    let hits = store.search(&Search::new(query).limit(1000)).await.unwrap();
    hits.iter().filter(|hit| hit.text.contains(query)).count()
}

/// The statements by which a program of format 1 adds 120 messages to each of two new sessions.
fn older_appends(prefix: &str, columns: &str, values: &str) -> String {
    let mut sql = String::new();
    for name in ["opened", "left"] {
        sql += &format!(
            "INSERT INTO {prefix}sessions (app, name, uid, epoch, events, updated_ms, {columns})
             VALUES ('app', '{name}', 'uid', 1, 0, 0, {values});"
        );
        for seq in 1..=120 {
            let event = said(seq, name);
            sql += &format!(
                "INSERT INTO {prefix}events
                 SELECT id, {seq}, false, NULL, '{}' FROM {prefix}sessions WHERE name = '{name}';
                 UPDATE {prefix}sessions SET events = {seq} WHERE name = '{name}';",
                event.to_json().unwrap()
            );
        }
    }
    sql
}

#[tokio::test]
async fn what_an_older_program_adds_to_a_migrated_file_is_indexed_later() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let store = SqliteStore::open(&path).await.unwrap();
    let appends = format!("BEGIN; {} COMMIT", older_appends("", "user", "'ann'"));
    Connection::open(&path).unwrap().execute_batch(&appends).unwrap();

    write(&store, &key("opened"), &[said(121, "opened")]).await;
    assert_eq!(count(&store, "opened").await, 121);
    assert_eq!(count(&SqliteStore::open(&path).await.unwrap(), "left").await, 120);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_an_older_program_adds_to_a_migrated_database_is_indexed_later_and_once() {
    let database = Database::new().await;
    let store = database.store().await;
    database.run(&older_appends("adk.", "user_id, ticket, lease_until", "'ann', 0, now()")).await;

    write(&store, &key("opened"), &[said(121, "opened")]).await;
    assert_eq!(count(&store, "opened").await, 121);
    join_all((0..4).map(|_| database.store())).await;
    assert_eq!(count(&store, "left").await, 120);
    assert_eq!(database.value("SELECT count(*) FROM adk.passages").await, "241");

    store.delete(&key("left")).await.unwrap();
    assert_eq!(database.value("SELECT count(*) FROM adk.passages").await, "121");
}

#[tokio::test]
async fn the_terms_of_a_deleted_session_leave_no_trace_in_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
    for seq in 1..=300 {
        // Only the index has the word in lower case.
        write(&store, &key("secret"), &[said(seq, &format!("ZQXJKVW {seq}"))]).await;
        write(&store, &key("kept"), &[said(seq, &format!("plain {seq}"))]).await;
    }
    let has_trace = || {
        let mut contents = files(folder.path()).into_values();
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains("qxjkvw"))
    };
    assert!(has_trace());
    store.delete(&key("secret")).await.unwrap();
    assert!(!has_trace());
    assert_eq!(count(&store, "plain").await, 300);
}

async fn a_fork_adds_only_its_own_hits(store: Arc<dyn SessionStore>) {
    let model = ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Noted.")));
    let agent = Agent::builder(model).name("app").store(store.clone()).build().unwrap();
    let original = agent.session("original").user("ann");
    original.run("Red tulips.").await.unwrap();
    original.run("Blue tulips.").await.unwrap();
    let fork = original.fork("fork", Some(1)).await.unwrap();
    fork.run("White tulips.").await.unwrap();
    let _copy = fork.fork("again", None).await.unwrap();
    let tulips = async || {
        let hits = store.search(&Search::new("tulips")).await.unwrap();
        let asked = hits.iter().filter(|hit| hit.text != "Noted.");
        let mut found: Vec<_> = asked.map(|hit| format!("{}: {}", hit.session, hit.text)).collect();
        found.sort();
        found
    };

    let all = ["fork: White tulips.", "original: Blue tulips.", "original: Red tulips."];
    assert_eq!(tulips().await, all);
    store.delete(original.key()).await.unwrap();
    assert_eq!(tulips().await, ["fork: Red tulips.", "fork: White tulips."]);
}

#[tokio::test]
async fn a_fork_adds_only_its_own_hits_in_memory_and_in_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let sqlite = SqliteStore::open(folder.path().join("db")).await.unwrap();
    a_fork_adds_only_its_own_hits(Arc::new(sqlite)).await;
    a_fork_adds_only_its_own_hits(Arc::new(MemoryStore::new())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_fork_adds_only_its_own_hits_in_postgres() {
    let database = Database::new().await;
    a_fork_adds_only_its_own_hits(Arc::new(database.store().await)).await;
}

/// A store from before there was a search.
struct Plain(MemoryStore);

#[async_trait]
impl SessionStore for Plain {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn SessionWriter>, StoreError> {
        self.0.open(key).await
    }

    async fn read(&self, key: &SessionKey, query: Query) -> Result<Vec<Arc<Event>>, StoreError> {
        self.0.read(key, query).await
    }

    async fn state(&self, key: &SessionKey) -> Result<State, StoreError> {
        self.0.state(key).await
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>, StoreError> {
        self.0.list(filter).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), StoreError> {
        self.0.delete(key).await
    }

    async fn post(&self, key: &SessionKey, signal: Signal) -> Result<(), StoreError> {
        self.0.post(key, signal).await
    }
}

#[tokio::test]
async fn a_store_without_an_index_is_searched_by_reading() {
    let store = Plain(MemoryStore::new());
    write(&store, &key("s"), &[said(1, "Painting the fence.")]).await;
    write(&store, &SessionKey::new("app", "bo", "s"), &[said(1, "Paint.")]).await;

    let hits = store.search(&Search::new("painted").user("ann")).await.unwrap();
    assert_eq!(hits.iter().map(|hit| &hit.text).collect::<Vec<_>>(), ["Painting the fence."]);
}
