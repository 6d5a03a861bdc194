//! End-to-end tests, and the scripted server that they share.

pub mod home;
pub mod routes;
pub mod server;
pub mod serving;
