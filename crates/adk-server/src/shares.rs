//! Divides something that the server has a limited amount of among its users.
//!
//! A user may hold as much as is left free. So one user can take half, a second half of the rest,
//! and there is room for a newcomer without any being set aside for users who are away.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use adk_internal::lock;

#[derive(Clone)]
pub(crate) struct Shares(Arc<Mutex<Accounts>>);

struct Accounts {
    free: usize,
    /// What each user holds who holds anything.
    held: HashMap<String, usize>,
}

/// How much one user may hold.
#[derive(Clone, Copy)]
pub(crate) enum Quota {
    All,
    Fair,
    AtMost(usize),
}

/// Why an amount was not granted.
pub(crate) enum Shortage {
    Server,
    User,
}

/// What one request holds. Dropping it gives that back.
pub(crate) struct Holding {
    shares: Shares,
    user: String,
    quota: Quota,
    amount: usize,
}

impl Shares {
    pub(crate) fn new(total: usize) -> Self {
        Self(Arc::new(Mutex::new(Accounts { free: total, held: HashMap::new() })))
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        lock(&self.0).free == 0
    }

    /// Returns a holding of nothing so far.
    pub(crate) fn open(&self, user: &str, quota: Quota) -> Holding {
        Holding { shares: self.clone(), user: user.into(), quota, amount: 0 }
    }
}

impl Holding {
    pub(crate) fn grow(&mut self, more: usize) -> Result<(), Shortage> {
        let mut accounts = lock(&self.shares.0);
        let free = accounts.free.checked_sub(more).ok_or(Shortage::Server)?;
        let before = accounts.held.get(&self.user).copied().unwrap_or(0);
        let is_within = match self.quota {
            Quota::All => true,
            // A user's only request may take whatever is free.
            Quota::Fair => before == self.amount || before + more <= free,
            Quota::AtMost(most) => before + more <= most,
        };
        if !is_within {
            return Err(Shortage::User);
        }
        accounts.free = free;
        accounts.held.insert(self.user.clone(), before + more);
        self.amount += more;
        Ok(())
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        let mut accounts = lock(&self.shares.0);
        accounts.free += self.amount;
        match accounts.held.get_mut(&self.user) {
            Some(held) if *held > self.amount => *held -= self.amount,
            _ => drop(accounts.held.remove(&self.user)),
        }
    }
}
