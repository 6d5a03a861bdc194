//! What one store knows, without asking the database, about the sessions that it holds.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use adk_core::{SessionKey, StoreError, store::Signal};
use adk_internal::{lock, random_id};
use tokio::sync::{Notify, mpsc};

pub(super) struct Leases {
    /// The name under which this store holds leases.
    pub(super) holder: String,
    pub(super) length: Duration,
    pub(super) table: Mutex<LeaseTable>,
    /// Wakes the keeper, when a claim begins or ends.
    pub(super) changed: Notify,
    numbers: AtomicI64,
}

#[derive(Default)]
pub(super) struct LeaseTable {
    pub(super) claims: HashMap<SessionKey, Option<Held>>,
    /// The claims that have ended here and may still stand in the database, by ticket.
    pub(super) ended: HashMap<i64, SessionKey>,
    /// Whether the store and all its clones are gone, so that no claim will be added.
    pub(super) is_closed: bool,
}

/// A lease that the database has granted.
pub(super) struct Held {
    pub(super) row: i64,
    pub(super) ticket: i64,
    pub(super) inbox: mpsc::Sender<Signal>,
    /// The id of the last signal that came through the database.
    pub(super) delivered: i64,
}

/// The right to act on a session for this store. While it lasts, any lease of this store on that
/// session with a lower ticket is known to be dead, whatever the database says.
pub(super) struct Claim {
    pub(super) leases: Arc<Leases>,
    pub(super) key: SessionKey,
    pub(super) ticket: i64,
    /// Whether the database may have granted a lease that has not been released.
    may_stand: bool,
}

impl Leases {
    pub(super) fn new(length: Duration) -> Arc<Self> {
        let (table, changed) = Default::default();
        Arc::new(Self { holder: random_id(), length, table, changed, numbers: AtomicI64::new(1) })
    }

    /// Returns a number that is above all before it.
    pub(super) fn number(&self) -> i64 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn claim(self: &Arc<Self>, key: &SessionKey) -> Result<Claim, StoreError> {
        let mut table = lock(&self.table);
        if table.claims.contains_key(key) {
            return Err(StoreError::Conflict(key.clone()));
        }
        table.claims.insert(key.clone(), None);
        Ok(Claim { leases: self.clone(), key: key.clone(), ticket: self.number(), may_stand: true })
    }

    /// Returns the inbox of the session's writer, if that is one of this store's.
    pub(super) fn inbox(&self, key: &SessionKey) -> Option<mpsc::Sender<Signal>> {
        Some(lock(&self.table).claims.get(key)?.as_ref()?.inbox.clone())
    }
}

impl Claim {
    /// Has the keeper renew the lease and fill the inbox that is returned.
    pub(super) fn hold(&self, row: i64) -> mpsc::Receiver<Signal> {
        let (inbox, receiver) = mpsc::channel(Signal::INBOX_LIMIT);
        let held = Held { row, ticket: self.ticket, inbox, delivered: 0 };
        lock(&self.leases.table).claims.insert(self.key.clone(), Some(held));
        self.leases.changed.notify_one();
        receiver
    }

    /// Ends the renewals, and closes the inbox to new signals.
    pub(super) fn let_go(&self) {
        lock(&self.leases.table).claims.insert(self.key.clone(), None);
    }

    /// Ends a claim that is known to have left nothing in the database.
    pub(super) fn forget(mut self) {
        self.may_stand = false;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut table = lock(&self.leases.table);
        table.claims.remove(&self.key);
        if self.may_stand {
            table.ended.insert(self.ticket, self.key.clone());
        }
        self.leases.changed.notify_one();
    }
}
