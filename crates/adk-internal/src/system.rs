//! The clock, random identifiers and locks.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::UNIX_EPOCH,
};

/// Returns a random identifier of 32 hexadecimal digits.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Returns the time in milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Locks a mutex whose data stays consistent even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
