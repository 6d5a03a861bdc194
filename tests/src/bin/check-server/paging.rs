//! What a page of sessions costs with 1,000 and with 100,000 of them, in SQLite or in `ADK_DB`.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use adk_core::{
    Event, EventKind, Message, Outcome, SessionKey, SessionStore, Status, event::Input,
    store::Commit,
};
use adk_session::{PostgresStore, SqliteStore};
use adk_tests::{
    home::Home,
    serving::{Client, Replica},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{Checked, ensure};

const FEW: usize = 1_000;
const MANY: usize = 100_000;
const MOST_GROWTH: f64 = 2.0;

const ROWS: [&str; 3] = ["GET /sessions?limit=1", "GET /sessions", "adk sessions list"];

pub(crate) async fn run() -> Checked {
    let home = Home::default();
    let (database, store): (String, Arc<dyn SessionStore>) = match std::env::var("ADK_DB") {
        Ok(url) => (url.clone(), Arc::new(PostgresStore::connect(url).await?)),
        Err(_) => {
            let path = home.path("db");
            (path.display().to_string(), Arc::new(SqliteStore::open(path).await?))
        }
    };
    // No turn is run, so nothing has to listen there.
    let config = "model.base_url = 'http://127.0.0.1:9/v1'";
    let mut command = Replica::command(&home.path(""), config)?;
    let server = Replica::start(command.env("ADK_DB", &database)).await?;

    fill(&*store, 0..FEW).await?;
    let few = measure(&server.client(), &home, &database, FEW).await?;
    fill(&*store, FEW..MANY).await?;
    let many = measure(&server.client(), &home, &database, MANY).await?;

    let mut worst = 0.0f64;
    for ((row, few), many) in ROWS.iter().zip(few).zip(many) {
        let growth = many.as_secs_f64() / few.as_secs_f64();
        println!(
            "{row}: {few:.2?} with {FEW} sessions, {many:.2?} with {MANY} ({growth:.2} times)"
        );
        worst = worst.max(growth);
    }
    ensure(worst <= MOST_GROWTH, format!("a listing grew by more than {MOST_GROWTH} times"))
}

async fn fill(store: &dyn SessionStore, numbers: Range<usize>) -> Checked {
    let add = async |number: usize| {
        let key =
            SessionKey::new("assistant", format!("user-{}", number % 100), number.to_string());
        let input = EventKind::Input(Input::new(Message::user(format!("Order {number}?"))));
        let ended = EventKind::Ended(Outcome::new(Status::Completed));
        let writer = store.open(&key).await?;
        writer
            .append(&[Event::new(1, input), Event::new(2, ended)].map(Arc::new), Commit::Written)
            .await
    };
    Ok(stream::iter(numbers).map(add).buffer_unordered(16).try_collect().await?)
}

async fn measure(
    client: &Client,
    home: &Home,
    database: &str,
    sessions: usize,
) -> Checked<[Duration; 3]> {
    let get = async |path: &str| {
        let page = client.send("GET", path, &Value::Null).await?.json().await?;
        ensure(page["total"] == sessions, format!("{path} has a wrong total: {}", page["total"]))
    };
    let list = async || {
        let listed = home.adk(&["sessions", "list", "--db", database]);
        ensure(listed.stdout.lines().count() > FEW, listed.stderr)
    };
    Ok([
        median(201, async || get("/sessions?limit=1").await).await?,
        median(201, async || get("/sessions").await).await?,
        median(21, list).await?,
    ])
}

async fn median(times: usize, work: impl AsyncFn() -> Checked) -> Checked<Duration> {
    let mut durations = Vec::new();
    for _ in 0..times {
        let began = Instant::now();
        work().await?;
        durations.push(began.elapsed());
    }
    durations.sort();
    Ok(durations[times / 2])
}
