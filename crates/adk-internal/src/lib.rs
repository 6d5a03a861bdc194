//! The plain functions that the kit's own crates share: text, search terms, guesses of tokens,
//! Python signatures and the clock. None knows a type of `adk-core`.
//!
//! This crate is internal. Nothing in it is covered by the promise of stability.
//!
//! ```
//! assert_eq!(adk_internal::terms::query_terms("Who paid the invoices?"), ["pay", "invoic"]);
//! ```

pub mod bm25;
mod dependency;
mod english;
mod hex;
mod signature;
mod system;
pub mod terms;
mod text;
mod tokens;

pub use crate::{
    dependency::{Dependency, find_dependency},
    hex::hex,
    signature::Signature,
    system::{lock, now_ms, random_id},
    text::{Decoded, decode},
    tokens::{estimated_tokens, fewest_tokens},
};
