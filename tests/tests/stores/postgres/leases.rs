use std::time::Duration;

use adk_core::{
    ScriptedModel, SessionStore, Status,
    store::{Commit, Signal},
};
use adk_runner::Agent;
use adk_session::PostgresStore;
use futures_util::future::join_all;

use super::{Database, client, relay::Relay, until};
use crate::{LONG, key, log, next_signal, refused, said};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_leases_of_idle_writers_are_renewed() {
    let database = Database::new().await;
    let store = PostgresStore::builder(&database.url).lease(Duration::from_secs(1));
    let store = store.connect().await.unwrap();
    let _writers = (store.open(&key("s")).await.unwrap(), store.open(&key("t")).await.unwrap());
    drop(store);
    let end = database.value("SELECT max(lease_until) + '1 s' FROM adk.sessions").await;
    until(&database, &format!("SELECT min(lease_until) > '{end}' FROM adk.sessions")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lease_whose_row_was_locked_is_renewed_before_the_next_round() {
    let database = Database::new().await;
    let rival = client(&database.url).await;
    let store = PostgresStore::builder(&database.url).lease(Duration::from_secs(40));
    let store = store.connect().await.unwrap();
    let _writers = (store.open(&key("s")).await.unwrap(), store.open(&key("t")).await.unwrap());
    let end = |name: &str| format!("(SELECT lease_until FROM adk.sessions WHERE name = '{name}')");

    // A signal, and a writer that is refused, take this lock too.
    let lock = "BEGIN; SELECT FROM adk.sessions WHERE name = 's' FOR NO KEY UPDATE";
    rival.batch_execute(lock).await.unwrap();
    let before = database.value(&end("t")).await;
    until(&database, &format!("{} > '{before}'", end("t"))).await;
    let round = database.value(&end("t")).await;
    rival.batch_execute("COMMIT").await.unwrap();

    until(&database, &format!("{} > '{round}'", end("s"))).await;
    let is_early = format!("{} - '{round}'::timestamptz < interval '9 s'", end("s"));
    assert_eq!(database.value(&is_early).await, "true", "rounds are 10 s apart");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_writer_that_was_cut_off_loses_its_lease_is_fenced_and_is_told_to_stop() {
    let database = Database::new().await;
    let relay = Relay::to(&database.url).await;
    let cut_off = PostgresStore::builder(&relay.url).lease(Duration::from_secs(1));
    let (cut_off, other) = (cut_off.connect().await.unwrap(), database.store().await);
    let stale = cut_off.open(&key("s")).await.unwrap();
    let unrivalled = cut_off.open(&key("t")).await.unwrap();

    relay.set_down(true);
    until(&database, "SELECT max(lease_until) < now() FROM adk.sessions").await;
    refused!(other.post(&key("s"), Signal::Cancel).await, Idle);
    let current = other.open(&key("s")).await.unwrap();
    relay.set_down(false);

    refused!(stale.append(&[said(1, "Stale.")], Commit::Synced).await, Conflict);
    refused!(stale.save_checkpoint("c", vec![1]).await, Conflict);
    assert_eq!(next_signal(&*stale).await, Signal::Stop);
    stale.close().await;
    refused!(cut_off.open(&key("s")).await, Conflict);
    let events = [said(1, "Current.")];
    current.append(&events, Commit::Synced).await.unwrap();
    assert_eq!(log(&cut_off, &key("s")).await, events);
    unrivalled.append(&events, Commit::Synced).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn writers_are_not_capped_by_connections() {
    let database = Database::new().await;
    let store = PostgresStore::builder(&database.url).max_connections(2).operation_timeout(LONG);
    let store = store.connect().await.unwrap();
    let open = async |number: usize| store.open(&key(&number.to_string())).await.unwrap();
    let (writers, events) = (join_all((0..300).map(open)).await, [said(1, "Hello.")]);
    let appended =
        join_all(writers.iter().map(|writer| writer.append(&events, Commit::Synced))).await;

    assert_eq!(appended, vec![Ok(()); 300]);
    let connections = "SELECT count(*) BETWEEN 1 AND 2 FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'adk'";
    until(&database, connections).await;
    drop(writers);
    store.close().await;
    assert_eq!(database.value("SELECT count(holder) FROM adk.sessions").await, "0");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_conversation_moves_between_replicas_from_turn_to_turn() {
    let database = Database::new().await;
    let model = (0..20).fold(ScriptedModel::new(), |model, _| model.say("Yes."));
    let replica =
        async || Agent::builder(model.clone()).store(database.store().await).build().unwrap();
    let replicas = [replica().await, replica().await];
    for agent in replicas.iter().cycle().take(20) {
        assert_eq!(agent.session("s").run("Again?").await.unwrap().status, Status::Completed);
    }
    assert_eq!(model.requests()[2].messages.len(), 5);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn after_a_takeover_earlier_writers_may_live_until_one_has_written_and_let_go() {
    let database = Database::new().await;
    let open = async || database.store().await.open(&key("s")).await.unwrap();
    let let_the_lease_end =
        async || database.run("UPDATE adk.sessions SET lease_until = now()").await;
    open().await.close().await;
    let frozen = open().await;
    assert!(frozen.earlier_writers_have_ended());

    let_the_lease_end().await;
    let also_frozen = open().await;
    assert!(!also_frozen.earlier_writers_have_ended());
    also_frozen.append(&[said(1, "Mine.")], Commit::Synced).await.unwrap();

    let_the_lease_end().await;
    let idle = open().await;
    assert!(!idle.earlier_writers_have_ended());
    idle.close().await;

    let busy = open().await;
    assert!(!busy.earlier_writers_have_ended());
    busy.append(&[said(2, "Mine now.")], Commit::Synced).await.unwrap();
    busy.close().await;
    assert!(open().await.earlier_writers_have_ended());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_writer_that_its_own_store_dropped_has_ended() {
    let database = Database::new().await;
    let store = database.store().await;
    for _ in 0..20 {
        assert!(store.open(&key("s")).await.unwrap().earlier_writers_have_ended());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_takeover_has_half_a_lease_until_it_has_written() {
    let database = Database::new().await;
    let (dead, next) = (database.store().await, database.store().await);
    let _lost = dead.open(&key("s")).await.unwrap();
    let quarters = "SELECT round(extract(epoch FROM lease_until - now()) / 900) FROM adk.sessions";
    assert_eq!(database.value(quarters).await, "4");
    database.run("UPDATE adk.sessions SET lease_until = now()").await;

    let writer = next.open(&key("s")).await.unwrap();
    assert_eq!(database.value(quarters).await, "2");
    let event = adk_core::Event::new(1, adk_core::EventKind::Resumed);
    writer.append(&[event.into()], adk_core::store::Commit::Written).await.unwrap();
    assert_eq!(database.value(quarters).await, "4");
}
