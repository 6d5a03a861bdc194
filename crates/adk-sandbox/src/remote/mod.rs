//! Both ends of the protocol by which a service runs code.

mod builder;
mod client;
mod service;
mod wire;

pub use self::{builder::RemoteExecutorBuilder, client::RemoteExecutor, service::RemoteService};
