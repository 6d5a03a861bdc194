//! A running interpreter, and how far into the journal it is.

use std::time::Duration;

use adk_core::{code::ExecutionError, tool::Journal};
use tokio::time::Instant;

use super::checkpoint::{self, Header};
use crate::{grants::Grants, link::Link};

/// Replaying this much is too quick to be worth a dump.
const MIN_DEBT: Duration = Duration::from_millis(100);
/// A dump is due when a replay would take this many times as long as the last dump did. So dumps
/// take a bounded share of the time, whatever the size of the state.
const DEBT_PER_DUMP: u32 = 8;
/// What reading and parsing a record adds to a replay.
const DEBT_PER_RECORD: Duration = Duration::from_micros(100);

pub(super) struct Live {
    pub link: Link,
    pub memory: Option<u64>,
    /// The interpreter has every record up to this one in it.
    pub position: u64,
    /// The ticket of a snippet that the interpreter has in it too, and whose record is yet to be
    /// found after `position`.
    pub ticket: Option<u64>,
    /// What the last snippet could reach, or nothing before the first.
    pub reach: String,
    /// How long replaying the records since the last dump would take.
    debt: Duration,
    dump_time: Duration,
}

impl Live {
    pub(super) async fn empty(
        grants: &Grants,
        memory: Option<u64>,
    ) -> Result<Self, ExecutionError> {
        let link = Link::open(grants.program.as_deref(), memory).await?;
        let (debt, dump_time) = Default::default();
        Ok(Self { link, memory, position: 0, ticket: None, reach: String::new(), debt, dump_time })
    }

    /// Starts an interpreter from the journal's checkpoint, or empty if that is of no use.
    pub(super) async fn from_checkpoint(
        grants: &Grants,
        memory: Option<u64>,
        journal: &dyn Journal,
    ) -> Result<Self, ExecutionError> {
        let mut live = Self::empty(grants, memory).await?;
        let start = Instant::now();
        let Ok(Some(bytes)) = journal.checkpoint().await else { return Ok(live) };
        let Some((dump, Header { position, reach })) = checkpoint::open(bytes) else {
            tracing::info!("the Python checkpoint is damaged or outdated; replaying the journal");
            return Ok(live);
        };
        if let Err(error) = live.link.load(dump).await {
            tracing::info!(%error, "the Python checkpoint did not load; replaying the journal");
            return Self::empty(grants, memory).await;
        }
        Ok(Self { position, reach, dump_time: start.elapsed(), ..live })
    }

    pub(super) fn advance(&mut self, position: u64, replay_time: Duration) {
        self.position = position;
        self.debt += replay_time + DEBT_PER_RECORD;
    }

    /// Saves a checkpoint if one is due. Returns `false` if the interpreter did not survive that.
    pub(super) async fn checkpoint_if_due(&mut self, journal: &dyn Journal) -> bool {
        if self.debt < MIN_DEBT.max(self.dump_time * DEBT_PER_DUMP) {
            return true;
        }
        let start = Instant::now();
        let header = Header { position: self.position, reach: self.reach.clone() };
        let Ok(dump) = self.link.dump().await else { return false };
        if let Some(Ok(bytes)) = dump.map(|dump| checkpoint::seal(dump, &header))
            && let Err(error) = journal.save_checkpoint(bytes).await
        {
            tracing::warn!(%error, "the Python checkpoint was not saved");
        }
        (self.debt, self.dump_time) = (Duration::ZERO, start.elapsed());
        true
    }
}
