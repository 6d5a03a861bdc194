//! Serves agents over HTTP: the API of Google ADK's `api_server`, routes that steer, cancel,
//! approve and follow a run, and an inspector page.
//!
//! A server keeps nothing but its runs in progress, so any number of them can share one store.
//!
//! ```
//! use adk_core::ScriptedModel;
//! use adk_runner::Agent;
//! use adk_server::Server;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::builder(ScriptedModel::new().say("Hello.")).build()?;
//! let server = Server::builder().agent(agent).bind("127.0.0.1:0".parse()?).await?;
//! println!("the inspector is at http://{}", server.address());
//!
//! // A real program waits for a signal here.
//! let shutdown = async {};
//! server.serve(shutdown).await;
//! # Ok(())
//! # }
//! ```

mod access;
mod answers;
mod api;
mod body;
mod builder;
mod caller;
mod connection;
mod error;
mod extractors;
mod fields;
mod files;
mod google;
mod inspector;
mod native;
mod places;
mod readiness;
mod refusal;
mod respond;
mod routes;
mod runs;
mod server;
mod service;
mod shares;
mod target;
mod tokens;
#[cfg(feature = "opentelemetry")]
mod trace;

pub use crate::{
    api::Api, builder::ServerBuilder, caller::Caller, error::ServerError, server::Server,
    tokens::Tokens,
};
