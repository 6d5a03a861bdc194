//! The toolset against a scripted server, for faults, and against the official servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod faults;
mod fixture;
mod http;
mod listing;
#[cfg(feature = "oauth")]
mod login;
mod odd_answers;
#[cfg(unix)]
mod official;
#[cfg(target_os = "linux")]
mod process;
mod resources;
mod results;
mod settings;
