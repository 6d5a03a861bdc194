//! Makes sure that the schema `adk` is ours, and brings its tables up to date.

use deadpool_postgres::{Client, Transaction};
use tokio_postgres::error::SqlState;

use super::fault::Fault;
use crate::row::{VERSION, too_new};

/// The letters "ADKR", as the key of the advisory lock under which the schema is read and changed.
const LOCK: i64 = 0x4144_4B52;

/// Step `n` takes a schema from version `n` to version `n + 1`. A released step never changes.
const MIGRATIONS: [&str; VERSION] = [
    include_str!("schema-1.sql"),
    concat!(
        include_str!("schema-2.sql"),
        include_str!("schema-2-search.sql"),
        include_str!("schema-2-outline.sql")
    ),
];

/// A schema that is up to date is only read, so its user needs no right to create anything.
pub(super) async fn prepare(client: &mut Client) -> Result<(), Fault> {
    loop {
        match migrate(client).await {
            // The statements of an older program that is still running lock tables in any order.
            Err(Fault::Postgres(error))
                if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => {}
            done => return done,
        }
    }
}

async fn migrate(client: &mut Client) -> Result<(), Fault> {
    let transaction = client.transaction().await?;
    transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&LOCK]).await?;
    let found = transaction
        .query_one(
            "SELECT current_setting('server_encoding'),
                EXISTS (SELECT FROM pg_namespace WHERE nspname = 'adk'),
                ARRAY (SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
                       WHERE nspname = 'adk')",
            &[],
        )
        .await?;
    let (encoding, has_schema, relations): (String, bool, Vec<String>) =
        (found.try_get(0)?, found.try_get(1)?, found.try_get(2)?);
    if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
        return Err(Fault::Incompatible(format!(
            "has the encoding {encoding}, which cannot hold all text; use a database in UTF8"
        )));
    }
    let version = if relations.is_empty() { 0 } else { version(&transaction, &relations).await? };
    if !has_schema {
        transaction.batch_execute("CREATE SCHEMA adk").await?;
    }
    for (step, reached) in MIGRATIONS.iter().zip(1i32..).skip(version) {
        transaction.batch_execute(step).await?;
        transaction.execute("UPDATE adk.format SET version = $1", &[&reached]).await?;
    }
    Ok(transaction.commit().await?)
}

async fn version(transaction: &Transaction<'_>, relations: &[String]) -> Result<usize, Fault> {
    let foreign = || {
        Fault::Incompatible(
            "has a schema \"adk\" that belongs to another program, and was left as it is; name \
             another database"
                .into(),
        )
    };
    if !relations.iter().any(|name| name == "format") {
        return Err(foreign());
    }
    let rows = transaction.query("SELECT * FROM adk.format LIMIT 2", &[]).await?;
    let [row] = &rows[..] else { return Err(foreign()) };
    let newest = MIGRATIONS.len();
    match row.try_get::<_, i32>("version").map(usize::try_from) {
        Ok(Ok(version)) if version > newest => Err(Fault::Incompatible(too_new(version, newest))),
        Ok(Ok(version @ 1..)) => Ok(version),
        _ => Err(foreign()),
    }
}
