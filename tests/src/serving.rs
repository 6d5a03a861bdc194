//! What the tests and checks of the HTTP server share: a client, and `adk serve` as a process.

mod client;
mod replica;

pub use self::{
    client::{Client, Response},
    replica::{Replica, cpu_time},
};
