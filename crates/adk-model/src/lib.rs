//! Model routes over HTTP.
//!
//! A [`Route`] is a [`Model`](adk_core::Model) that speaks to one server, in chat completions,
//! Responses, Anthropic Messages or Gemini. It streams, fails closed without a finish reason, never
//! sends the same request twice, and closes its connection when its stream is dropped. A [`Preset`]
//! knows a provider's address and rules. [`Retry`] and [`Fallback`] wrap any model.
//!
//! ```no_run
//! use adk_core::{Message, Model, ModelRequest};
//! use adk_model::Route;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), adk_core::ModelError> {
//! let model = Route::local("http://127.0.0.1:8080/v1", "smollm2").build()?;
//! let response = model.respond(ModelRequest::new([Message::user("Hello")])).await?;
//! println!("{}", response.message.text());
//! # Ok(())
//! # }
//! ```
//!
//! The default `tls` feature adds `https://`, with the system's certificates. The default `gzip`
//! feature reads compressed replies.

mod admission;
mod builder;
mod checks;
mod constructors;
mod exchange;
mod fallback;
mod http;
mod model;
mod negotiate;
mod preset;
mod prices;
mod provider;
mod retry;
mod route;
mod wire;

pub use crate::{
    builder::RouteBuilder, fallback::Fallback, preset::Preset, prices::Prices, retry::Retry,
    route::Route,
};
