//! Each guard of the sandboxes, tried on files, variables and listeners that the test sets up.
//!
//! Every greedy snippet is bounded by itself, so that a broken guard fails a test and harms nothing.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(target_os = "linux")]
mod bubblewrap;
mod remote;
