//! The operations of an OpenAPI file as a toolset.
//!
//! An [`OpenApiToolset`] offers each operation of a file in version 3.0 or 3.1 as the tool
//! `<name>_<operationId>`. A GET is read-only, and any other request is mutating unless it carries
//! an idempotency key. Nothing is sent twice, and a write whose reply is lost is uncertain.
//!
//! ```
//! use adk_core::Effect;
//! use adk_openapi::OpenApiToolset;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), adk_openapi::OpenApiError> {
//! let file = "{openapi: 3.1.0, paths: {/invoices: {get: {operationId: list}}}}";
//! let billing =
//!     OpenApiToolset::text("billing", file).base_url("http://127.0.0.1:8000").load().await?;
//! let tools = billing.list();
//! assert_eq!((&*tools[0].spec().name, tools[0].spec().effect), ("billing_list", Effect::ReadOnly));
//! # Ok(())
//! # }
//! ```

mod builder;
mod document;
mod error;
mod escape;
mod offer;
mod operation;
mod request;
mod response;
mod rules;
mod schema;
mod service;
mod tool;
mod toolset;

pub use crate::{
    builder::OpenApiToolsetBuilder,
    error::{OpenApiError, OpenApiErrorKind},
    toolset::OpenApiToolset,
};
