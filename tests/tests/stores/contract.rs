//! The contract that the kit exports, run against its own stores.

use adk_core::MemoryStore;
use adk_session::SqliteStore;
use adk_testing::store_contract;

use crate::postgres::Database;

store_contract!(memory, store: MemoryStore::new());

store_contract!(
    sqlite,
    database: tempfile::tempdir().unwrap(),
    connect: async |folder| SqliteStore::open(folder.path().join("db")).await.unwrap(),
);

store_contract!(
    #[ignore = "needs PostgreSQL"]
    postgres,
    database: Database::new().await,
    connect: async |database| database.store().await,
);
