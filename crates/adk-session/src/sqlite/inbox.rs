//! Carries signals to writers: by a channel within a process, and by a table between processes.

use std::collections::HashMap;

use adk_core::{StoreError, store::Signal};
use rusqlite::{Connection, params};
use tokio::sync::mpsc;

use super::{database::Fence, fault::Fault};

/// The inboxes of this store's writers, by the session's row and the writer's epoch.
#[derive(Default)]
pub(super) struct Inboxes(HashMap<(i64, i64), mpsc::Sender<Signal>>);

impl Inboxes {
    pub(super) fn open(&mut self, writer: &Fence) -> mpsc::Receiver<Signal> {
        let (sender, inbox) = mpsc::channel(Signal::INBOX_LIMIT);
        self.0.insert((writer.row, writer.epoch), sender);
        inbox
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the writer's inbox, if the writer is this store's and still lives.
    pub(super) fn local(&self, writer: &Fence) -> Option<&mpsc::Sender<Signal>> {
        self.0.get(&(writer.row, writer.epoch)).filter(|inbox| !inbox.is_closed())
    }

    /// Tells whether this store has the living writer of that row and epoch.
    pub(super) fn has(&self, writer: (i64, i64)) -> bool {
        self.0.get(&writer).is_some_and(|inbox| !inbox.is_closed())
    }

    /// Leaves a signal for a writer in another process.
    pub(super) fn store(connection: &Connection, writer: &Fence, body: &str) -> Result<(), Fault> {
        let stored = connection.execute(
            "INSERT INTO inbox (session, epoch, body) SELECT ?1, ?2, ?3
             WHERE (SELECT count(*) FROM inbox WHERE session = ?1) < ?4",
            params![writer.row, writer.epoch, body, Signal::INBOX_LIMIT as i64],
        )?;
        if stored == 0 { Err(StoreError::inbox_full(&writer.info.key).into()) } else { Ok(()) }
    }

    /// Moves the signals that other processes left into the inboxes that have room.
    pub(super) fn deliver(&mut self, connection: &Connection) -> Result<(), Fault> {
        self.0.retain(|_, inbox| !inbox.is_closed());
        let waiting: Vec<(i64, (i64, i64))> = connection
            .prepare_cached("SELECT id, session, epoch FROM inbox ORDER BY id")?
            .query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
            .collect::<Result<_, _>>()?;
        let mut full = Vec::new();
        for (id, writer) in waiting {
            let Some(inbox) = self.0.get(&writer).filter(|_| !full.contains(&writer)) else {
                continue;
            };
            match inbox.try_reserve() {
                Ok(room) => {
                    let taking = connection.unchecked_transaction()?;
                    let body: String = taking.query_row(
                        "DELETE FROM inbox WHERE id = ? AND session = ? AND epoch = ? RETURNING body",
                        [id, writer.0, writer.1],
                        |row| row.get(0),
                    )?;
                    taking.commit()?;
                    room.send(serde_json::from_str(&body)?);
                }
                Err(_) => full.push(writer),
            }
        }
        Ok(())
    }
}
