//! The HTTP server, the inspector and `adk serve`, over real sockets.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod command;
mod control;
mod detached;
mod files;
mod fixture;
mod forks;
mod google;
mod inspector;
mod limits;
mod memory;
mod paging;
mod readiness;
mod requests;
mod router;
mod search;
mod shares;
mod teams;
mod telemetry;
mod unreadable;
mod waits;
