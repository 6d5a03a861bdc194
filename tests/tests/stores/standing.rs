//! Which sessions have a writer.

use adk_core::{MemoryStore, SessionStore};
use adk_session::SqliteStore;

use crate::{key, postgres::Database};

async fn anyone_sees_a_writer(a: &dyn SessionStore, b: &dyn SessionStore) {
    let session = key("held");
    let held = async || [a.has_writer(&session).await, b.has_writer(&session).await];
    for _ in 0..2 {
        let writer = a.open(&session).await.unwrap();
        assert_eq!(held().await.map(Result::unwrap), [true, true]);
        writer.close().await;
        assert_eq!(held().await.map(Result::unwrap), [false, false]);
    }
}

#[tokio::test]
async fn the_memory_store_tells_what_has_a_writer() {
    let store = MemoryStore::new();
    anyone_sees_a_writer(&store, &store).await;
}

#[tokio::test]
async fn sqlite_tells_what_has_a_writer() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || SqliteStore::open(folder.path().join("db")).await.unwrap();
    anyone_sees_a_writer(&open().await, &open().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_tells_what_has_a_writer() {
    let database = Database::new().await;
    anyone_sees_a_writer(&database.store().await, &database.store().await).await;
}
