//! What is particular to the PostgreSQL store. `ADK_TEST_POSTGRES` is a superuser's URL, without
//! parameters, of a throwaway server like the one that `cargo xtask ci` starts.
//! `ADK_TEST_POSTGRES_PROGRAMS` is the folder of its programs.

mod connecting;
mod leases;
mod libpq;
mod outages;
mod poolers;
mod relay;
#[path = "../../../../xtask/src/postgres.rs"]
mod server;

use std::time::Duration;

use adk_internal::random_id;
use adk_session::PostgresStore;
use tokio::time::{sleep, timeout};
use tokio_postgres::{Client, NoTls};

use crate::LONG;

/// A new database. It is never dropped, since the whole server is thrown away.
pub(crate) struct Database {
    pub(crate) url: String,
    name: String,
}

fn server_url() -> String {
    std::env::var("ADK_TEST_POSTGRES").expect("ADK_TEST_POSTGRES must name a server")
}

pub(crate) async fn client(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// Waits until a condition in SQL holds.
pub(crate) async fn until(database: &Database, condition: &str) {
    let wait = async {
        while database.value(condition).await != "true" {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(LONG, wait).await.expect(condition);
}

impl Database {
    pub(crate) async fn new() -> Self {
        Self::with("").await
    }

    async fn with(options: &str) -> Self {
        let (server, name) = (server_url(), format!("test_{}", random_id()));
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 {options}");
        client(&server).await.batch_execute(&create).await.unwrap();
        Self { url: format!("{}/{name}", server.rsplit_once('/').unwrap().0), name }
    }

    /// Connects with a lease that no test outlasts, so that none passes by waiting for its end.
    pub(crate) async fn store(&self) -> PostgresStore {
        PostgresStore::builder(&self.url).lease(Duration::from_secs(3600)).connect().await.unwrap()
    }

    pub(crate) async fn run(&self, sql: &str) {
        client(&self.url).await.batch_execute(sql).await.unwrap();
    }

    /// Returns the one value that a query selects, as text.
    pub(crate) async fn value(&self, select: &str) -> String {
        let client = client(&self.url).await;
        client.query_one(&format!("SELECT ({select})::text"), &[]).await.unwrap().get(0)
    }
}
