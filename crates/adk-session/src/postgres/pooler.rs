//! Refuses a pooler that lets its clients share the server's sessions, since they would run each
//! other's prepared statements. One that escapes this shows in the error of a later statement.

use std::time::Instant;

use adk_core::StoreError;
use tokio::time::timeout;
use tokio_postgres::SimpleQueryMessage;

use super::{address::Address, fault::Fault, pool::Pool};

/// A connection is taken to be direct if its session has the port that was dialled, and is new.
const DIRECT: &str = "
    SELECT FROM pg_stat_get_activity(pg_backend_pid())
    WHERE inet_server_port() = ANY ($1) AND backend_start > now() - make_interval(secs => $2)";

/// A pooler that keeps track of prepared statements gives them other names than the driver does.
const PREPARED: &str = "SELECT FROM pg_prepared_statements WHERE name ~ '^s[0-9]+$'";

/// `first` has made its first connection since `began`, and `second` has none yet.
pub(super) async fn check(
    address: &Address,
    began: Instant,
    first: &Pool,
    second: &Pool,
) -> Result<(), StoreError> {
    let ports = address.servers.iter().flat_map(|server| server.get_ports());
    let ports: Vec<i32> = ports.map(|port| i32::from(*port)).collect();
    let is_shared = async {
        let ours = first.connections.get().await?;
        let direct = ours.prepare(DIRECT).await?;
        if !ours.query(&direct, &[&ports, &began.elapsed().as_secs_f64()]).await?.is_empty() {
            return Ok(false);
        }
        // The statement stays prepared meanwhile, and no other connection should see it.
        let seen = second.connections.get().await?.simple_query(PREPARED).await?;
        Ok(seen.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_))))
    };
    match timeout(first.patience, is_shared).await {
        Ok(Ok(true) | Err(Fault::SharedSession)) => Err(Fault::SharedSession.explain(&first.place)),
        // Any other failure is for the statement that meets it to report.
        _ => Ok(()),
    }
}
