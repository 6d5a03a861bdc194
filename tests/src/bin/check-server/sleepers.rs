//! Measures the processor time of an idle server whose store is full of sleeping runs.
//!
//! Two runs really fall asleep, and their rows are copied. One sleeps for a day. The other's copies
//! wake after the measurement and must finish, which shows that the server was looking. The caller
//! owns the PostgreSQL database, and names it in `ADK_DB`.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use adk_internal::now_ms;
use adk_tests::{
    server::{Reply, Request, Server},
    serving::{Client, Replica, cpu_time},
};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_postgres::NoTls;

use crate::{Checked, ensure};

const SLEEPERS: u64 = 100_000;
const EARLY_RISERS: u64 = 100;
const WINDOW: Duration = Duration::from_secs(30);
const LIMIT_PERCENT: f64 = 1.0;

pub(crate) async fn run() -> Checked {
    let (model, folder) = (Server::answering(script), tempfile::tempdir()?);
    let file = folder.path().join("db");
    let sqlite = Database::Sqlite(&file);
    let on_sqlite = measure(&model, folder.path(), &file.to_string_lossy(), &sqlite).await?;

    let url = std::env::var("ADK_DB")?;
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    let on_postgres = measure(&model, folder.path(), &url, &Database::Postgres(client)).await?;
    ensure(on_sqlite.max(on_postgres) < LIMIT_PERCENT, "the idle server took 1% of a core or more")
}

/// The input is the number of seconds to sleep.
fn script(request: &Request) -> Reply {
    match request.last_text().parse::<u64>() {
        Ok(seconds) => Reply::call("sleep", json!({"seconds": seconds})),
        Err(_) => Reply::text("Awake."),
    }
}

/// Returns the share of a core that the server and its database connections took, in percent.
async fn measure(
    model: &Server,
    folder: &Path,
    place: &str,
    database: &Database<'_>,
) -> Checked<f64> {
    let config = format!("model.base_url = {:?}\nagent.sleep = true", model.url());
    let mut command = Replica::command(folder, &config)?;
    let server = Replica::start(command.env("ADK_DB", place)).await?;
    let client = server.client();
    fall_asleep(&client, "long", Duration::from_secs(24 * 60 * 60)).await?;
    database.copy("long", SLEEPERS - 1).await?;
    let (nap, began) = (WINDOW + Duration::from_secs(10), now_ms());
    fall_asleep(&client, "short", nap).await?;
    database.copy("short", EARLY_RISERS - 1).await?;
    ensure(count(&client, "waiting").await? == SLEEPERS + EARLY_RISERS, "some are not asleep")?;

    let processes = [vec![server.id()?], database.backends().await?];
    let used = |group: &Vec<u32>| group.iter().map(|id| cpu_time(*id)).sum::<Result<Duration, _>>();
    let (before, opened) = ([used(&processes[0])?, used(&processes[1])?], Instant::now());
    sleep(WINDOW).await;
    let percent = |index: usize| -> Checked<f64> {
        Ok((used(&processes[index])? - before[index]).div_duration_f64(opened.elapsed()) * 100.0)
    };
    let (own, backends) = (percent(0)?, percent(1)?);
    println!(
        "{}: the server takes {own:.2}% of a core and {} MB, and its backends {backends:.2}%",
        database.name(),
        server.memory()? / 1_000_000,
    );

    while count(&client, "waiting").await? > SLEEPERS
        || count(&client, "completed").await? < EARLY_RISERS
    {
        ensure(
            now_ms() - began < 2 * nap.as_millis() as u64,
            format!("the short sleepers did not finish: {}", server.log()),
        )?;
        sleep(Duration::from_millis(500)).await;
    }
    ensure(count(&client, "waiting").await? == SLEEPERS, "a long sleeper woke")?;
    println!("  {EARLY_RISERS} others then woke and finished, and {SLEEPERS} still sleep");
    Ok(own + backends)
}

async fn fall_asleep(client: &Client, session: &str, time: Duration) -> Checked {
    let path = format!("/apps/assistant/users/u/sessions/{session}");
    let asleep = count(client, "waiting").await?;
    let body = json!({"text": time.as_secs().to_string(), "detach": true});
    client.fetch("POST", &format!("{path}/turns"), &body).await?;
    while count(client, "waiting").await? == asleep {
        sleep(Duration::from_millis(100)).await;
    }
    // The run lets go of its session a moment after its last event.
    sleep(Duration::from_secs(1)).await;
    Ok(())
}

async fn count(client: &Client, status: &str) -> Checked<u64> {
    let page =
        client.fetch("GET", &format!("/sessions?limit=1&status={status}"), &Value::Null).await?;
    Ok(page["total"].as_u64().ok_or("the list has no total")?)
}

enum Database<'a> {
    Sqlite(&'a Path),
    Postgres(tokio_postgres::Client),
}

impl Database<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(_) => "PostgreSQL",
        }
    }

    /// Copies a session and its events under new names.
    async fn copy(&self, session: &str, copies: u64) -> Checked {
        let (schema, own_ids) = match self {
            Self::Sqlite(_) => ("main", ""),
            Self::Postgres(_) => ("adk", "OVERRIDING SYSTEM VALUE"),
        };
        let statements = format!(
            "BEGIN;
             CREATE TEMP TABLE copies AS
             WITH RECURSIVE numbers (n) AS (
                 SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {copies})
             SELECT s.*, n FROM {schema}.sessions s, numbers WHERE name = '{session}';
             UPDATE copies SET id = (SELECT max(id) FROM {schema}.sessions) + 100 + n,
                 name = name || n, uid = uid || n;
             ALTER TABLE copies DROP COLUMN n;
             INSERT INTO {schema}.sessions {own_ids} SELECT * FROM copies;
             INSERT INTO {schema}.events SELECT copies.id, seq, private, topic, body
             FROM copies, {schema}.events
             WHERE session = (SELECT id FROM {schema}.sessions WHERE name = '{session}');
             DROP TABLE copies;
             COMMIT"
        );
        match self {
            Self::Sqlite(path) => rusqlite::Connection::open(path)?.execute_batch(&statements)?,
            Self::Postgres(client) => client.batch_execute(&statements).await?,
        }
        Ok(())
    }

    /// Returns the processes of the database that serve the server's connections.
    async fn backends(&self) -> Checked<Vec<u32>> {
        let Self::Postgres(client) = self else { return Ok(Vec::new()) };
        let rows = client
            .query("SELECT pid FROM pg_stat_activity WHERE application_name = 'adk'", &[])
            .await?;
        Ok(rows.iter().map(|row| row.get::<_, i32>(0) as u32).collect())
    }
}
