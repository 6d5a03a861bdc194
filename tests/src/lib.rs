//! End-to-end tests, and the scripted server that they share.

mod browser;
pub mod home;
mod manual;
pub mod routes;
pub mod server;
pub mod serving;
