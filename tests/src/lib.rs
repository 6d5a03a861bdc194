//! End-to-end tests, and the scripted server that they share.

pub mod routes;
pub mod server;
