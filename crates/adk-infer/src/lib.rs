//! A small language model that runs inside the process, with no server and no key.
//!
//! [`EmbeddedModel`] is a [`Model`](adk_core::Model) like any other. On first use it downloads its
//! weights from Hugging Face and quantises them; after that it needs no network. The default,
//! SmolLM2 1.7B, is enough to try an agent out and too small for serious work.
//!
//! ```no_run
//! use adk_core::{Message, Model, ModelRequest};
//! use adk_infer::EmbeddedModel;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), adk_core::ModelError> {
//! let model = EmbeddedModel::builder().on_progress(|step| eprintln!("{step}")).build()?;
//! let request = ModelRequest::new([Message::user("What is the capital of France?")]);
//! println!("{}", model.respond(request).await?.message.text());
//! # Ok(())
//! # }
//! ```

mod builder;
mod chat;
mod disk;
mod hub;
mod llama;
mod load;
mod model;
mod progress;
mod quantisation;

pub use crate::{
    builder::{DEFAULT_REPOSITORY, EmbeddedModelBuilder},
    model::EmbeddedModel,
    progress::Progress,
    quantisation::Quantisation,
};

type Result<T, E = adk_core::ModelError> = std::result::Result<T, E>;
