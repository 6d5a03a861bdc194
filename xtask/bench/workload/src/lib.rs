//! The work that every contestant does, and how it is measured.
//!
//! A contestant is a program that does one job and prints its figures as a JSON object. It fails
//! if any answer is wrong, so that skipping work wins nothing.

pub mod chat;
pub mod python;

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// Returns the user and system time of all this process's threads.
pub fn cpu() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: The pointer is to a live timespec.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Ends this process as `kill -9` would.
pub fn die() {
    // SAFETY: Raising a signal touches no memory.
    unsafe { libc::raise(libc::SIGKILL) };
}

/// Returns a duration in milliseconds.
pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Returns the most resident memory so far. `getrusage` would count the parent's too.
fn peak_mb() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib: f64 = line.context("no VmHWM")?.trim_end_matches("kB").trim().parse()?;
    Ok(kib * 1024.0 / 1e6)
}
