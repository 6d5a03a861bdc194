//! Runs single statements on pooled connections, and waits out a database that is away.
//!
//! The store has no transaction of more than one statement. So a process that freezes holds no
//! lock, and a connection is only ever borrowed for one round trip.

use std::{sync::Arc, time::Duration};

use adk_core::StoreError;
use deadpool_postgres::{Client, Hook, HookError, Manager, Runtime};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::{Row, types::ToSql};

use super::{address::Address, fault::Fault, schema};

const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// The statements rely on these settings, whatever the server's defaults are.
const SETUP: &str = "SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(super) struct Pool {
    pub(super) connections: deadpool_postgres::Pool,
    pub(super) patience: Duration,
    pub(super) place: Arc<str>,
}

impl Pool {
    pub(super) fn new(
        address: &Address,
        size: usize,
        patience: Duration,
    ) -> Result<Self, StoreError> {
        let manager =
            Manager::from_connect(Default::default(), address.clone(), Default::default());
        let connections = deadpool_postgres::Pool::builder(manager)
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(address.longest_wait()))
            .post_create(Hook::async_fn(|client, _| {
                Box::pin(async { client.batch_execute(SETUP).await.map_err(HookError::Backend) })
            }))
            .build()
            .map_err(|error| StoreError::Invalid(error.to_string()))?;
        Ok(Self { connections, patience, place: address.place.as_str().into() })
    }

    /// Connects for the first time. This is tried once, so that a wrong URL fails at once.
    pub(super) async fn prepare_schema(&self) -> Result<(), StoreError> {
        let prepare = async {
            let mut client = self.connections.get().await?;
            // This takes locks, which a process that froze may hold for ever.
            let prepared = timeout(self.patience, schema::prepare(&mut client)).await;
            prepared.unwrap_or(Err(Fault::Silence))
        };
        prepare.await.map_err(|fault| self.explain(fault))
    }

    /// Asks once whether the database is there and takes writes.
    pub(super) async fn ping(&self) -> Result<(), StoreError> {
        let writable =
            "SELECT FROM adk.format WHERE current_setting('transaction_read_only') = 'off'";
        match self.attempt(writable, &[], Instant::now() + PING_TIMEOUT).await {
            Ok(rows) if rows.is_empty() => Err(StoreError::Unavailable(format!(
                "{} is read-only; name the primary server",
                self.place
            ))),
            answer => answer.map(drop).map_err(|fault| self.explain(fault)),
        }
    }

    /// Runs a statement until its answer is known, and then reads the rows.
    ///
    /// A statement whose answer was lost may have been committed, and may even be committed after
    /// the next attempt. So each must recognise its own work, and not do it a second time.
    pub(super) async fn run<T>(
        &self,
        statement: &str,
        params: Params<'_>,
        read: impl FnOnce(Vec<Row>) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let deadline = Instant::now() + self.patience;
        let mut pause = Duration::from_millis(10);
        loop {
            match self.attempt(statement, params, deadline).await {
                Err(fault) if fault.may_pass() && Instant::now() + pause * 2 < deadline => {
                    tracing::debug!("trying again: {}", self.explain(fault));
                    sleep(pause).await;
                    pause = Duration::from_millis(500).min(pause * 2);
                }
                answer => return answer.and_then(read).map_err(|fault| self.explain(fault)),
            }
        }
    }

    async fn attempt(
        &self,
        statement: &str,
        params: Params<'_>,
        deadline: Instant,
    ) -> Result<Vec<Row>, Fault> {
        let client =
            timeout_at(deadline, self.connections.get()).await.or(Err(Fault::Silence))??;
        let query = async { client.query(&client.prepare_cached(statement).await?, params).await };
        let answer = match timeout_at(deadline, query).await {
            Ok(answer) => answer.map_err(Fault::from),
            Err(_) => Err(Fault::Silence),
        };
        if answer.as_ref().is_err_and(Fault::may_pass) {
            // It may be stuck, or lead to a server that is no longer the primary.
            drop(Client::take(client));
        }
        answer
    }

    fn explain(&self, fault: Fault) -> StoreError {
        fault.explain(&self.place)
    }

    pub(super) fn close(&self) {
        self.connections.close();
    }
}
