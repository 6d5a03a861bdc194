//! Tries the hosts of an address until one is of the kind that is wanted.

use std::{future::pending, time::Duration};

use deadpool_postgres::Connect;
use futures_util::future::BoxFuture;
use tokio::{task::JoinHandle, time::timeout};
use tokio_postgres::{Client, Config, Error};

use super::address::{Address, Kind};

/// The state of the error that a server of another kind is made to raise. As with the others of
/// its class, it is worth waiting for a failover to end.
pub(super) const WRONG_KIND: &str = "57P99";

type Connected = (Client, JoinHandle<()>);

impl Connect for Address {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<Connected, Error>> {
        Box::pin(async {
            let mut servers: Vec<&Config> = self.servers.iter().collect();
            if self.is_shuffled {
                fastrand::shuffle(&mut servers);
            }
            let mut failure: Option<Error> = None;
            for kind in self.wanted {
                for server in &servers {
                    // The driver's own timeout does not cover the handshake.
                    match timeout(self.timeout, self.try_server(server, *kind)).await {
                        Ok(Ok(connected)) => return Ok(connected),
                        // What a server said tells more than another's absence.
                        Ok(Err(_)) if failure.as_ref().is_some_and(|it| it.code().is_some()) => {}
                        Ok(Err(error)) => failure = Some(error),
                        Err(_) => {}
                    }
                }
            }
            match failure {
                Some(error) => Err(error),
                // The driver has no error for silence, so the pool's timeout reports it.
                None => pending().await,
            }
        })
    }
}

impl Address {
    /// Returns how long it may take to try every server.
    pub(super) fn longest_wait(&self) -> Duration {
        let attempts = self.servers.len() * self.wanted.len();
        self.timeout.saturating_mul(attempts.try_into().unwrap_or(u32::MAX))
    }

    async fn try_server(&self, server: &Config, kind: Kind) -> Result<Connected, Error> {
        let (client, connection) = server.connect(self.tls.clone()).await?;
        // Its failure shows in the client's next statement, and it ends when the client is dropped.
        let task = tokio::spawn(async { drop(connection.await) });
        let is_read_only = "current_setting('transaction_read_only')::boolean";
        let (condition, otherwise) = match kind {
            Kind::Any => return Ok((client, task)),
            Kind::ReadWrite => (format!("NOT {is_read_only}"), "is read-only"),
            Kind::ReadOnly => (is_read_only.into(), "is not read-only"),
            Kind::Primary => ("NOT pg_is_in_recovery()".into(), "is a standby"),
            Kind::Standby => ("pg_is_in_recovery()".into(), "is not a standby"),
        };
        let check = format!(
            "DO $$ BEGIN IF NOT ({condition}) THEN
                RAISE 'the server {otherwise}' USING ERRCODE = '{WRONG_KIND}';
            END IF; END $$"
        );
        client.batch_execute(&check).await?;
        Ok((client, task))
    }
}
