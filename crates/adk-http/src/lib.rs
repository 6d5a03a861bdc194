//! What the kit's crates share when they reach a server: the HTTP client, TLS, redirects, bounded
//! bodies, and the hiding of secrets.
//!
//! This crate is internal. Nothing in it is covered by the promise of stability.
//!
//! ```
//! let mut secrets = adk_http::Secrets::default();
//! secrets.add("sk-1234");
//! assert_eq!(secrets.quote("the key\nsk-1234 is wrong", 80), "the key [hidden] is wrong");
//! ```

#[cfg(feature = "client")]
mod body;
#[cfg(feature = "client")]
mod client;
mod secrets;
#[cfg(feature = "tls")]
pub mod tls;

pub use crate::secrets::Secrets;
#[cfg(feature = "client")]
pub use crate::{
    body::read_body,
    client::{
        USER_AGENT, cause, client_for, client_for_any_host, is_loopback, same_origin_redirects,
        secret_header,
    },
};
