use std::{cell::Cell, time::Duration};

use adk_core::{
    SessionStore,
    store::{Commit, Query, Signal},
};
use adk_session::PostgresStore;
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use super::{
    Database,
    relay::{Loss, Relay},
    server::Postgres,
};
use crate::{LONG, assert_says, key, log, next_signal, refused, said, set};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_statement_whose_outcome_is_unknown_takes_effect_once() {
    let database = Database::new().await;
    let relay = Relay::to(&database.url).await;
    let (store, direct) =
        (PostgresStore::connect(&relay.url).await.unwrap(), database.store().await);
    for (loss, id) in [(Loss::Request, "first-session"), (Loss::Answer, "second-session")] {
        let writer = relay.losing(loss, id, store.open(&key(id))).await.unwrap();
        let epoch = format!("SELECT epoch FROM adk.sessions WHERE name = '{id}'");
        assert_eq!(database.value(&epoch).await, "1");

        let events = [said(1, "only once"), set(2, json!({"k": 1}))];
        relay.losing(loss, "only once", writer.append(&events, Commit::Synced)).await.unwrap();
        assert_eq!(log(&direct, &key(id)).await, events);
        writer.append(&[said(3, "And on.")], Commit::Synced).await.unwrap();
        writer.close().await;

        let (writer, steer) =
            (direct.open(&key(id)).await.unwrap(), Signal::Steer("only once".into()));
        relay.losing(loss, "only once", store.post(&key(id), steer.clone())).await.unwrap();
        store.post(&key(id), Signal::Cancel).await.unwrap();
        assert_eq!(
            [next_signal(&*writer).await, next_signal(&*writer).await],
            [steer, Signal::Cancel]
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_long_outage_fails_with_its_cause_and_the_store_recovers() {
    let database = Database::new().await;
    let relay = Relay::to(&database.url).await;
    let store = PostgresStore::builder(&relay.url).operation_timeout(Duration::from_secs(5));
    let store = store.lease(Duration::from_secs(3600)).connect().await.unwrap();
    let writer = store.open(&key("s")).await.unwrap();

    relay.set_down(true);
    let error = refused!(writer.append(&[said(1, "Lost.")], Commit::Synced).await, Unavailable);
    assert_says(error, "check that the server is running");
    drop(writer);
    relay.set_down(false);

    assert_eq!(store.read(&key("s"), Query::all()).await, Ok(vec![]));
    store.close().await;
    database.store().await.open(&key("s")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn writers_carry_on_through_a_crash_of_the_server() {
    let programs = std::env::var_os("ADK_TEST_POSTGRES_PROGRAMS").unwrap();
    let mut server = Postgres::start(programs.into()).unwrap();
    let connect = async || {
        let store = PostgresStore::builder(server.url()).operation_timeout(LONG).lease(LONG);
        store.connect().await.unwrap()
    };
    let (one, other) = (connect().await, connect().await);
    let (appends, is_back) = (Cell::new(0), Cell::new(false));

    let session = async |number: usize| {
        let key = key(&number.to_string());
        let writer = one.open(&key).await.unwrap();
        let mut acknowledged = Vec::new();
        while !is_back.get() {
            let event = [said(acknowledged.len() as u64 + 1, "More.")];
            writer.append(&event, Commit::Written).await.unwrap();
            acknowledged.extend(event);
            appends.set(appends.get() + 1);
        }
        assert_eq!(log(&other, &key).await, acknowledged);
        refused!(other.open(&key).await, Conflict);
        other.post(&key, Signal::Cancel).await.unwrap();
        assert_eq!(next_signal(&*writer).await, Signal::Cancel);
    };
    let crash = async {
        while appends.get() < 200 {
            sleep(Duration::from_millis(5)).await;
        }
        let restart = move || server.restart().map(|()| server);
        let server = tokio::task::spawn_blocking(restart).await.unwrap().unwrap();
        is_back.set(true);
        server
    };
    tokio::join!(join_all((0..20).map(session)), crash);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_the_server_has_no_room_for_stores_nothing() {
    let database = Database::new().await;
    let store = database.store().await;
    let full = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_room AFTER INSERT ON adk.shared_state FOR EACH ROW EXECUTE FUNCTION refuse()";
    database.run(full).await;
    let writer = store.open(&key("s")).await.unwrap();

    refused!(writer.append(&[set(1, json!({"app:k": 1}))], Commit::Synced).await, Full);

    writer.append(&[said(1, "Hello.")], Commit::Synced).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_ping_fails_while_the_database_is_away_or_takes_no_writes() {
    let database = Database::new().await;
    let relay = Relay::to(&database.url).await;
    let store = PostgresStore::connect(&relay.url).await.unwrap();
    store.ping().await.unwrap();
    relay.set_down(true);
    refused!(store.ping().await, Unavailable);
    relay.set_down(false);
    store.ping().await.unwrap();

    crate::write(&store, &key("s"), &[said(1, "Hello.")]).await;
    let read_only = format!("{}?options=-c%20default_transaction_read_only%3Don", database.url);
    let store = PostgresStore::connect(read_only).await.unwrap();
    assert_says(refused!(store.ping().await, Unavailable), "read-only");
    assert_says(crate::exported(&store, &key("s")).await, "Hello.");
}
